"""Run genai-perf and read what it exports."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab.bench.analyzer import AnalyzerFailed, OutOfTime
from tritonlab.bench.environments import GENAI_PERF
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.server import leash
from tritonlab.server.network import LOOPBACK, free_http_port
from tritonlab_tools.client.addresses import bypass_proxy


def genai_perf(arguments: str, *, timeout: float = 600, quiet: bool = False) -> dict[str, Any]:
    """Run `genai-perf profile`, printing its command line and its table. Returns its export."""
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise LabError(f"Cannot read genai-perf's arguments: {error}. Check the quotes.") from None
    if not quiet:
        print("$ genai-perf profile", shlex.join(words), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        # Left to itself, it asks whatever listens on port 9400 for GPU metrics.
        no_metrics = f"--server-metrics-url=http://{LOOPBACK}:{free_http_port()}/metrics"
        output = _run(["profile", f"--artifact-dir={folder}", no_metrics, *words], timeout)
        export = next(Path(folder).rglob("*_genai_perf.json"), None)
        if export is None:
            raise AnalyzerFailed(
                f"genai-perf left no results:\n{output.strip()[-1500:]}\n"
                "Check the flags, the model's name and --url. Leave out --artifact-dir."
            )
        results: dict[str, Any] = json.loads(export.read_bytes())
    if not quiet:
        print(*(line for line in output.splitlines() if line.startswith(tuple("┏┃┡│└"))), sep="\n")
    return results


def _run(words: list[str], timeout: float) -> str:
    bypass_proxy(LOOPBACK)
    path = f"{perf_analyzer_path().parent}{os.pathsep}{os.environ.get('PATH', '')}"
    leashed = leash.prefix(int(timeout) + 10)
    with subprocess.Popen(
        [*leashed, *GENAI_PERF.command(), *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"PATH": path, "COLUMNS": "110", "NO_COLOR": "1", "TTY_COMPATIBLE": "0"},
        start_new_session=True,
    ) as process:
        try:
            return process.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            advice = "Send fewer requests, or pass a longer timeout."
            raise OutOfTime(f"genai-perf was stopped after {timeout:g} s. {advice}") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its perf_analyzer too
