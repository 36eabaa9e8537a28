"""A real Prometheus, on loopback, that scrapes one Triton for as long as a `with` lasts."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from tritonlab import LabError
from tritonlab.server import leash, network

START_SECONDS, MOST_SECONDS = 60, 3600


def find_program(name: str) -> str | None:
    """In this environment, even if it is not on the PATH, or else anywhere on it."""
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


@contextlib.contextmanager
def scraping(metrics: str, rules: Path) -> Iterator[str | None]:
    program = find_program("prometheus")
    if program is None:
        yield None
        return
    address = f"{network.LOOPBACK}:{network.free_http_port()}"
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "triton", "static_configs": [{"targets": [metrics]}]}],
    }
    leashed = leash.prefix(MOST_SECONDS)
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        Path(folder, "prometheus.yml").write_text(json.dumps(config))  # JSON is YAML
        shutil.copy(rules, Path(folder, "rules.yml"))
        command = [*leashed, program, *options, f"--web.listen-address={address}"]
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not _has_scraped(address):
                    if process.poll() is not None or time.monotonic() > deadline:
                        end = Path(log.name).read_text(errors="replace")[-600:]
                        raise LabError(f"Prometheus did not start. Check {rules}. It said:\n{end}")
                    time.sleep(0.2)
                yield address
            finally:
                process.kill()


def _has_scraped(address: str) -> bool:
    with contextlib.suppress(requests.RequestException, KeyError):
        reply = requests.get(f"http://{address}/api/v1/query", {"query": "up"}, timeout=5)
        return bool(reply.json()["data"]["result"])
    return False
