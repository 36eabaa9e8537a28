"""Run perf_analyzer and read what it exports."""

import json
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tritonlab.errors import LabError
from tritonlab.server.binaries import perf_analyzer_path
from tritonlab.server.network import LOOPBACK, bypass_proxy


@dataclass(frozen=True, repr=False)
class Run:
    """One level of load, worked out from the timestamps of its requests."""

    latencies_ms: list[float]
    throughput: float  # requests a second

    def percentile(self, percent: float) -> float:
        """The latency in milliseconds that this share of the requests stayed within."""
        return float(np.percentile(self.latencies_ms, percent))

    def __repr__(self) -> str:
        return (
            f"{len(self.latencies_ms)} requests, {self.throughput:,.1f} a second, "
            f"median latency {self.percentile(50):,.2f} ms"
        )


def perf_analyzer(arguments: str, *, timeout: float = 600) -> Run:
    """Run perf_analyzer at one level of load, printing its command line and its report."""
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise LabError(
            f"Cannot read perf_analyzer's arguments: {error}. Check the quotes."
        ) from None
    bypass_proxy(LOOPBACK)
    print("$ perf_analyzer", shlex.join(words))
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export.json")
        try:
            done = subprocess.run(
                [perf_analyzer_path(), *words, "--profile-export-file", export],
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise LabError(
                f"perf_analyzer was stopped after {timeout:g} s. "
                "Send fewer requests, or pass a longer timeout."
            ) from None
        if done.returncode or not export.exists():
            raise LabError(_failure(done))
        print(done.stdout.strip())
        experiments = json.loads(export.read_text(encoding="utf-8", errors="replace"))[
            "experiments"
        ]
    if len(experiments) != 1:
        raise LabError("That was a sweep. Call perf_analyzer() once for each level of load.")
    return _summarise(experiments[0]["requests"])


def _failure(done: subprocess.CompletedProcess[str]) -> str:
    # After a bad flag it prints its whole manual; the cause comes first.
    cause = (done.stderr.partition("Usage:")[0].strip() or done.stdout.strip())[-1500:]
    return (
        f"perf_analyzer failed with status {done.returncode}:\n{cause}\n"
        "Check the flags, the model's name, the input file, and that -u is the port for -i."
    )


def _summarise(requests: list[dict[str, Any]]) -> Run:
    spans = sorted(
        (request["timestamp"], request["response_timestamps"][-1]) for request in requests
    )
    # perf_analyzer's own figure divides by whole seconds, which is far off for a short run.
    seconds = (max(end for _, end in spans) - spans[0][0]) / 1e9
    return Run([(end - start) / 1e6 for start, end in spans], len(spans) / seconds)
