"""llama.cpp's own server, as the ceiling for llama.cpp inside Triton."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import requests

from tritonlab import LabError, weights
from tritonlab.server import leash
from tritonlab.server.network import LOOPBACK, free_http_port

PROGRAM = Path(sys.base_prefix, "bin/llama-server")
START_SECONDS = 120


@contextlib.contextmanager
def llama_server(parameters: Mapping[str, str]) -> Iterator[str]:
    """With the weights and slots of llama_cpp's `parameters`. Gives its base URL."""
    path, port = weights.as_folder(parameters["weights"]), free_http_port()
    slots = int(parameters.get("slots", 16))
    threads = parameters.get("threads") or os.environ.get("OMP_NUM_THREADS")
    options = [
        *("--model", str(path / "model.gguf" if path.is_dir() else path)),
        *("--host", LOOPBACK, "--port", str(port), "--offline", "--no-webui"),
        *("--parallel", str(slots)),
        *("--ctx-size", str(slots * int(parameters.get("tokens_per_slot", 1024)))),
        *(["--threads", threads] if threads else []),
        *("--no-cache-prompt", "--cache-ram", "0"),  # the test's prompts repeat; real ones do not
    ]
    leashed = leash.prefix()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen([*leashed, PROGRAM, *options], stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    cause = log.read().decode(errors="replace")[-1000:]
                    raise LabError(f"llama-server did not start. Its log ends:\n{cause}")
                time.sleep(0.2)
            yield f"http://{LOOPBACK}:{port}/v1"
        finally:
            process.kill()


def _is_ready(port: int) -> bool:
    with contextlib.suppress(requests.RequestException):
        return requests.get(f"http://{LOOPBACK}:{port}/health", timeout=5).ok
    return False
