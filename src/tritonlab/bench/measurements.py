"""Measurements of one model, each made by the real perf_analyzer."""

import json
import math
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

from tritonlab import LabError
from tritonlab.bench import analyzer, quality
from tritonlab.bench.run import Run, readable
from tritonlab.bench.streams import StreamRun
from tritonlab.server import Endpoint, live
from tritonlab_tools.samples.workload import Workload

MAX_REQUESTS, MAX_CONCURRENCY, TIMEOUT_SECONDS = 200_000, 4096, 3600
KEEPING_UP = 0.9  # of the rate sent; not 1, because the last answers come after the last request
DISTRIBUTIONS = ("constant", "poisson")


def measure(
    model: Endpoint,
    workload: Workload,
    *,
    requests: int,
    concurrency: int | None = None,
    rate: float | None = None,
    distribution: str = "constant",
    quiet: bool = False,
) -> Run:
    """Send `requests` texts: from `concurrency` callers, or at `rate` a second."""
    if rate is None:
        level = 1 if concurrency is None else concurrency
        require("concurrency", level, 1, MAX_CONCURRENCY, whole=True)
        flags = ["--concurrency-range", str(level)]
    elif concurrency is None:
        require("rate", rate, 0.01, MAX_REQUESTS)
        # The range's end defaults to 1, which would turn any lower rate into a sweep.
        rates = f"{rate:g}" if rate >= 1 else f"{rate:g}:{rate:g}"
        level, flags = math.ceil(rate), _rate_flags(rates, distribution)
    else:
        raise LabError("Give either a concurrency (closed load) or a rate (open load), not both.")
    require("requests", requests, 1, MAX_REQUESTS, whole=True)
    count = max(requests, level)  # perf_analyzer refuses fewer
    flags += ["--request-count", str(count)]
    return _analyze(model, workload.sample(count), flags, quiet)[0]


def sweep(
    model: Endpoint,
    workload: Workload,
    *,
    requests: int,
    concurrency: Sequence[int] = (),
    rate: Sequence[float] = (),
    distribution: str = "constant",
) -> list[Run]:
    """`measure` at each level. Each gets its own perf_analyzer, so none inherits a queue."""
    if bool(concurrency) == bool(rate):
        raise LabError("Give a list of levels as either `concurrency` or `rate`.")
    return [measure(model, workload, requests=requests, concurrency=c) for c in concurrency] + [
        measure(model, workload, requests=requests, rate=r, distribution=distribution) for r in rate
    ]


@dataclass(frozen=True, repr=False)
class Search:
    runs: list[Run]  # in the order tried
    budget_ms: float
    high: float

    @property
    def best(self) -> Run | None:
        """The run at the highest rate that the server kept up with, within the budget."""
        within = [
            run
            for run in self.runs
            # A short overload can end before its queue has grown past the budget.
            if run.percentile(95) <= self.budget_ms and run.throughput >= KEEPING_UP * run.sent_rate
        ]
        return max(within, key=lambda run: run.rate or 0, default=None)

    def __repr__(self) -> str:
        goal = f"the server sustained with a p95 within {self.budget_ms:,g} ms"
        if self.best is None:
            return f"No rate was found that {goal}. Start lower, or allow more."
        more = " That is the top of the range: try higher." if self.best.rate == self.high else ""
        return (
            f"The highest rate that {goal}: {readable(self.best.rate or 0)} a second.{more}\n"
            f"That run really sent {readable(self.best.sent_rate)} a second, "
            f"and {readable(self.best.throughput)} were answered."
        )


def highest_rate(
    model: Endpoint,
    workload: Workload,
    *,
    budget_ms: float,
    low: float,
    high: float,
    step: float,
    window: int,
    distribution: str = "constant",
) -> Search:
    """Binary search, to within `step`. Each rate gets three windows of `window` requests."""
    require("budget_ms", budget_ms, 1, 3_600_000)
    budget_ms = round(budget_ms)  # perf_analyzer takes whole milliseconds
    require("window", window, 1, MAX_REQUESTS // 3, whole=True)
    require("low", low, 0.01, MAX_REQUESTS)
    require("high", high, low, MAX_REQUESTS)
    require("step", step, 0.01, MAX_REQUESTS)
    low, high, step = (float(f"{number:.3g}") for number in (low, high, step))
    sample = workload.sample(3 * window)

    def try_rates(rates: str, *search: str) -> list[Run]:
        flags = [
            *_rate_flags(rates, distribution),
            *(*search, "--latency-threshold", str(budget_ms), "--percentile", "95"),
            *("--measurement-mode", "count_windows", "--measurement-request-count", str(window)),
            # It would count a rate whose windows differ by over 10% as too high, however quick.
            *("--stability-percentage", "999", "--max-trials", "3"),
        ]
        return _analyze(model, sample, flags)

    search = Search(try_rates(f"{low:g}:{high:g}:{step:g}", "--binary-search"), budget_ms, high)
    # It judges by latency alone, so it stops early at an overload too short to break the budget.
    while search.best and (good := search.best.rate):
        bad = min((run.rate for run in search.runs if run.rate and run.rate > good), default=good)
        middle = float(f"{(good + bad) / 2:.3g}")
        if bad - good <= step or not good < middle < bad:
            break
        search.runs.extend(try_rates(f"{middle:g}:{middle:g}"))
    return search


def measure_streams(
    model: Endpoint,
    prompts: Sequence[str],
    lengths: Sequence[int],
    *,
    concurrency: int,
    quiet: bool = False,
) -> StreamRun:
    """One streamed request for each of `lengths`, which gets exactly that many tokens."""
    require("concurrency", concurrency, 1, MAX_CONCURRENCY, whole=True)
    require("The number of lengths", len(lengths), concurrency, MAX_REQUESTS)
    if isinstance(prompts, str) or not prompts:
        raise LabError("Give the prompts as a list of one or more texts.")
    is_vllm = any(each["name"] == "sampling_parameters" for each in live.config(model)["input"])
    requests = [
        {"text_input": [text], "stream": [True], **_exact_length(int(length), is_vllm)}
        for text, length in zip(cycle(prompts), lengths)
    ]
    flags = ["--concurrency-range", str(concurrency), "--request-count", str(len(requests))]
    content = json.dumps({"data": requests})
    (run,) = _send(model, lambda path: path.write_text(content), ["--streaming", *flags], quiet)
    assert isinstance(run, StreamRun)
    return run


def measure_openai_streams(
    base_url: str,
    model: str,
    prompts: Sequence[str],
    lengths: Sequence[int],
    *,
    concurrency: int,
    quiet: bool = False,
) -> StreamRun:
    """As `measure_streams`, to OpenAI's completions. A piece is one read, not one token."""
    settings = {"model": model, "stream": True, "temperature": 0, "ignore_eos": True}
    requests = [
        {"payload": [{"prompt": text, "max_tokens": length, **settings}]}
        for text, length in zip(cycle(prompts), lengths)
    ]
    words = [
        *("-m", model, "-i", "http", "-u", urlsplit(base_url).netloc, "--input-data", "input.json"),
        *("--service-kind", "openai", "--endpoint", "v1/completions"),
        # When it uses a connection again, llama-server now and then answers 400.
        *("-H", "Connection:close", "--async", "--max-threads", "1"),
    ]
    flags = ["--concurrency-range", str(concurrency), "--request-count", str(len(requests))]
    content = json.dumps({"data": requests})
    (run,) = _execute(words + flags, lambda path: path.write_text(content), quiet)
    assert isinstance(run, StreamRun)
    return run


def _exact_length(tokens: int, is_vllm: bool) -> dict[str, list[object]]:
    if is_vllm:
        sampling = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True}
        return {"sampling_parameters": [json.dumps(sampling)]}
    return {"max_tokens": [tokens], "end_id": [-1]}  # no token has this id, so none ends early


def _rate_flags(rates: str, distribution: str) -> list[str]:
    if str(distribution).lower() not in DISTRIBUTIONS:
        raise LabError(f"The distribution is {distribution!r}. Use constant or poisson.")
    return ["--request-rate-range", rates, "--request-distribution", distribution.lower()]


def _analyze(model: Endpoint, sample: Workload, flags: list[str], quiet: bool = False) -> list[Run]:
    try:
        return _send(model, sample.for_model(live.config(model)).write, flags, quiet)
    except analyzer.AnalyzerFailed:
        # It gives up at the first error, with no figures. Our own client can count them.
        quality.answers(model, sample, concurrency=16)
        raise


def _send(
    model: Endpoint, write_input: Callable[[Path], object], flags: list[str], quiet: bool
) -> list[Run]:
    words = [
        *("-m", model.name, "-i", "grpc", "-u", model.grpc, "--input-data", "input.json"),
        # Without --async it falls behind a rate. With one thread it sends the texts in order.
        *("--async", "--max-threads", "1", *flags),
    ]
    return _execute(words, write_input, quiet, model)


def _execute(
    words: list[str],
    write_input: Callable[[Path], object],
    quiet: bool,
    model: Endpoint | None = None,
) -> list[Run]:
    if not quiet:
        print("$ perf_analyzer", shlex.join(words), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        write_input(Path(folder, "input.json"))
        return analyzer.execute(words, TIMEOUT_SECONDS, Path(folder), model)[1]


def require(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    if not isinstance(value, int | float) or (whole and value % 1) or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        raise LabError(f"{name} is {value!r}. Give {kind} from {low:,} to {high:,}.")
