"""Run perf_analyzer and read what it exports."""

import json
import math
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from tritonlab.bench.progress import progress
from tritonlab.bench.run import Run
from tritonlab.bench.workload import check_input_data
from tritonlab.errors import LabError
from tritonlab.server.binaries import perf_analyzer_path
from tritonlab.server.network import LOOPBACK, bypass_proxy

QUIET_SECONDS = 3  # a longer run shows that it is still going
MAX_MEGABYTES = 1500  # an overloaded server holds about as much again


class AnalyzerFailed(LabError):
    pass


def perf_analyzer(arguments: str, *, timeout: float = 600) -> Run:
    """Run perf_analyzer at one level of load, printing its command line and its report."""
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise LabError(
            f"Cannot read perf_analyzer's arguments: {error}. Check the quotes."
        ) from None
    for flag, value in pairwise(part for word in words for part in word.split("=", 1)):
        if flag == "--input-data" and value not in ("zero", "random") and not Path(value).is_dir():
            check_input_data(Path(value))
    print("$ perf_analyzer", shlex.join(words))
    report, runs = execute(words, timeout)
    print(report)
    if len(runs) != 1:
        raise LabError("That was more than one level of load. Use sweep() or highest_rate().")
    return runs[0]


def execute(
    words: Sequence[str], timeout: float, folder: Path | None = None
) -> tuple[str, list[Run]]:
    """perf_analyzer's own report, and a run for each level that it tried, in that order."""
    bypass_proxy(LOOPBACK)
    with tempfile.TemporaryDirectory() as exports:
        export = Path(exports, "export.json")
        with subprocess.Popen(
            [perf_analyzer_path(), *words, "--profile-export-file", export],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            cwd=folder,
        ) as process:
            try:
                report, complaints = _wait(process, timeout)
            finally:
                process.kill()  # after an Interrupt too, or the load would go on
        if process.returncode or not export.exists():
            # After a bad flag it prints its whole manual; the cause comes first.
            cause = (complaints.partition("Usage:")[0].strip() or report.strip())[-1500:]
            raise AnalyzerFailed(
                f"perf_analyzer failed with status {process.returncode}:\n{cause}\n"
                "Check the flags, the model's name, the input file, and that -u is the port for -i."
            )
        # It copies tensors into the export as they are, valid UTF-8 or not.
        exported = json.loads(export.read_text(encoding="utf-8", errors="replace"))
    return report.strip(), [summarise(e) for e in exported["experiments"] if e["requests"]]


def _wait(process: subprocess.Popen[str], timeout: float) -> tuple[str, str]:
    style = "perf_analyzer has run for {elapsed}"
    with progress(bar_format=style, delay=QUIET_SECONDS) as shown:
        for _ in range(math.ceil(timeout)):
            try:
                return process.communicate(timeout=1)
            except subprocess.TimeoutExpired:
                shown.update()
            # Under open load that the server cannot keep up with, nothing else bounds the backlog.
            if psutil.Process(process.pid).memory_info().rss > MAX_MEGABYTES * 1e6:
                raise LabError(
                    f"perf_analyzer was stopped at {MAX_MEGABYTES:,} MB of memory, before it could "
                    "fill the machine. Lower the highest rate, or send fewer requests. "
                    "Restart the server too, because it still holds the backlog."
                )
    raise LabError(
        f"perf_analyzer was stopped after {timeout:g} s. "
        "Send fewer requests, or pass a longer timeout."
    )


def summarise(experiment: dict[str, Any]) -> Run:
    spans = sorted(
        (request["timestamp"], request["response_timestamps"][-1])
        for request in experiment["requests"]
    )
    first, level = spans[0][0], experiment["experiment"]
    # perf_analyzer's own figure divides by whole seconds, which is far off for a short run.
    seconds = (max(end for _, end in spans) - first) / 1e9
    return Run(
        latencies_ms=[(end - start) / 1e6 for start, end in spans],
        throughput=len(spans) / seconds,
        sent_s=[(start - first) / 1e9 for start, _ in spans],
        concurrency=level["value"] if level["mode"] == "concurrency" else None,
        rate=level["value"] if level["mode"] == "request_rate" else None,
    )
