"""Run perf_analyzer and read what it exports."""

import json
import math
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from tritonlab import LabError
from tritonlab.bench.flags import Flags
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.bench.progress import progress
from tritonlab.bench.run import Run
from tritonlab.bench.stalls import LOOK_EVERY_SECONDS, Stalled, StallWatch
from tritonlab.bench.streams import StreamRun, read_pieces
from tritonlab.server import Endpoint, leash, live, remote
from tritonlab.server.network import LOOPBACK
from tritonlab.sharing import loads
from tritonlab_tools.client.addresses import bypass_proxy
from tritonlab_tools.samples.workload import check_input_data

QUIET_SECONDS = 3  # a longer run shows that it is still going
MAX_MEGABYTES = 1500  # an overloaded server holds about as much again
ATTEMPTS = 4


class AnalyzerFailed(LabError):
    pass


class OutOfTime(LabError):
    pass


def perf_analyzer(arguments: str, *, timeout: float = 600, quiet: bool = False) -> Run:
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
    if not quiet:
        print("$ perf_analyzer", shlex.join(words))
    report, runs = execute(words, timeout)
    if not quiet:
        print(report)
    if len(runs) != 1:
        raise LabError("That was more than one level of load. Use sweep() or highest_rate().")
    return runs[0]


def execute(
    words: Sequence[str], timeout: float, folder: Path | None = None, model: Endpoint | None = None
) -> tuple[str, list[Run]]:
    """perf_analyzer's own report, and a run for each level that it tried, in that order.

    With `model`, a run of a known number of unstreamed requests gets that model's counters too.
    """
    patience = 1
    for _ in range(ATTEMPTS):
        try:
            return _in_turn(Flags(words), timeout, folder, model, patience)
        except Stalled:
            # Or the model answers after its execute() has returned, which is when Triton counts.
            patience *= 4
            print("perf_analyzer lost count of its answers, so it was stopped.", file=sys.stderr)
            cause = "It lost count of its answers: close other programs, and try again."
        except AnalyzerFailed as failure:
            # It finds the model's version by whose counters rise. But it starts to send before
            # it first reads them, so on a busy machine a short run can be over by then.
            if "failed to find the requested model version" not in str(failure):
                raise
            cause = "It saw Triton's counters stand still: send more requests, or add -x VERSION."
        # It stops writing its export at a NaN. For a float output that a model declares and leaves
        # out, as FasterTransformer's do, it exports stray memory, which is now and then a NaN.
        except json.JSONDecodeError:
            cause = (
                "It cannot write NaN or infinity: check the model's float outputs, and the inputs "
                "that cause them."
            )
    raise AnalyzerFailed(f"perf_analyzer left its export unfinished {ATTEMPTS} times. {cause}")


def execute_unexported(words: Sequence[str], timeout: float, folder: Path) -> None:
    """For a run that writes its own CSV into `folder`."""
    flags = Flags(words)
    if shared := remote.shared_endpoint(flags.model, flags.address):
        with loads.turn(shared, flags.callers) as target:
            _report(flags.sent_to(target), min(timeout, loads.turn_seconds()), folder)
    else:
        _report(flags, timeout, folder)


def _in_turn(
    flags: Flags, timeout: float, folder: Path | None, model: Endpoint | None, patience: int
) -> tuple[str, list[Run]]:
    shared = remote.shared_endpoint(flags.model, flags.address)
    if shared is None:
        return _counted(flags, timeout, folder, model, patience)
    with loads.turn(shared, flags.callers, flags.requests, flags.rate) as target:
        before, seconds = live.finished_requests(target), min(timeout, loads.turn_seconds())
        report, runs = _counted(flags.sent_to(target), seconds, folder, model and target, patience)
        others = loads.other_requests(target, flags.requests, before)
    if others:
        print(
            f"The shared server also answered {others:,} request(s) of other people's during "
            "this test. A few do little harm; after many, measure again."
        )
    return report, [replace(run, other_requests=others) for run in runs]


def _counted(
    flags: Flags, timeout: float, folder: Path | None, model: Endpoint | None, patience: int
) -> tuple[str, list[Run]]:
    if model is None or not flags.countable:
        return _run(flags, timeout, folder, patience)
    before = live.counters(model)
    report, (run,) = _run(flags, timeout, folder, patience)
    served = live.counters(model) - before
    answered = max(served.answered, 1)
    counted = replace(
        run,
        queue_ms=served.queue_ns / answered / 1e6,
        compute_ms=served.compute_ns / answered / 1e6,
        batch_sizes=dict(sorted(served.batch_sizes.items())),
        cache_hits=served.cache_hits,
    )
    return report, [counted]


def _run(flags: Flags, timeout: float, folder: Path | None, patience: int) -> tuple[str, list[Run]]:
    with tempfile.TemporaryDirectory() as exports:
        export = Path(exports, "export.json")
        report = _report(flags, timeout, folder, export, patience)
        # It copies tensors into the export as they are, valid UTF-8 or not.
        exported = json.loads(export.read_text(encoding="utf-8", errors="replace"))
    read = summarise_streams if flags.streaming else summarise
    return report, [read(e) for e in exported["experiments"] if e["requests"]]


def _report(
    flags: Flags, timeout: float, folder: Path | None, export: Path | None = None, patience: int = 1
) -> str:
    # The leash's own limit is for when this process is frozen.
    leashed = leash.prefix(math.ceil(timeout) + 10)
    exporting = ["--profile-export-file", str(export)] if export else []
    bypass_proxy(LOOPBACK)
    watch = StallWatch(flags)
    with subprocess.Popen(
        [*leashed, perf_analyzer_path(), *flags.words, *exporting],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        cwd=folder,
    ) as process:
        try:
            report, complaints = _wait(process, timeout, watch, patience)
        finally:
            process.kill()  # after an Interrupt too, or the load would go on
    if process.returncode or (export and not export.exists()):
        # After a bad flag it prints its whole manual; the cause comes first.
        cause = (complaints.partition("Usage:")[0].strip() or report.strip())[-1500:]
        raise AnalyzerFailed(
            f"perf_analyzer failed with status {process.returncode}:\n{cause}\n"
            "Check the flags, the model's name, the input file, and that -u is the port for -i."
        )
    return report.strip()


def _wait(
    process: subprocess.Popen[str], timeout: float, watch: StallWatch, patience: int
) -> tuple[str, str]:
    style = "perf_analyzer has run for {elapsed}"
    with progress(bar_format=style, delay=QUIET_SECONDS) as shown:
        for second in range(1, math.ceil(timeout) + 1):
            try:
                return process.communicate(timeout=1)
            except subprocess.TimeoutExpired:
                shown.update()
            if second % (patience * LOOK_EVERY_SECONDS) == 0:
                watch.look(psutil.Process(process.pid))
            # Under open load that the server cannot keep up with, nothing else bounds the backlog.
            if psutil.Process(process.pid).memory_info().rss > MAX_MEGABYTES * 1e6:
                raise LabError(
                    f"perf_analyzer was stopped at {MAX_MEGABYTES:,} MB of memory, before it could "
                    "fill the machine. Lower the highest rate, or send fewer requests. "
                    "Restart the server too, because it still holds the backlog."
                )
    advice = " Send fewer requests, or pass a longer timeout."
    if remote.shared_url() and timeout == loads.turn_seconds():
        advice = " That is all that a turn on the shared server lasts. Send fewer requests."
    raise OutOfTime(f"perf_analyzer was stopped after {timeout:g} s.{advice}")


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
        began_at=first / 1e9,
    )


def summarise_streams(experiment: dict[str, Any]) -> Run:
    requests = sorted(experiment["requests"], key=lambda request: request["timestamp"])
    return StreamRun(**vars(summarise(experiment)), pieces_ms=list(map(read_pieces, requests)))
