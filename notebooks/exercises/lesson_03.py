"""Checks, hints and answers for lesson 03."""

from collections.abc import Callable

import numpy as np

from tritonlab.bench import Run
from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import Endpoint


def check_cold_start(model: Endpoint) -> None:
    state = outputs_of(model, {"INPUT_TEXT": "first"}).get("STATE")
    if state != ["warm"]:
        raise Wrong(
            f"The first request after the load got {state}: it waited for get_ready(). "
            "Do that work before Triton calls the model ready."
        )


def check_callers_needed(callers_needed: Callable[[float, float], object]) -> None:
    for rate, latency_ms, callers in [(50, 200, 10), (80, 4000, 320), (3, 500, 2), (2000, 0.2, 1)]:
        result = result_of(callers_needed, rate, latency_ms)
        if result != callers:
            unit = isinstance(result, int | float) and result > 100 * callers
            advice = "The latency is in milliseconds." if unit else "Multiply, then round up."
            raise Wrong(
                f"{rate} requests a second, at {latency_ms} ms each, need {callers} "
                f"client(s), but your function says {result!r}. {advice}"
            )


def check_open_load(open_load: Callable[[], object]) -> str:
    run = result_of(open_load)
    if not isinstance(run, Run):
        raise Wrong(f"open_load() returned {run!r}. Return what bench.perf_analyzer() returns.")
    if run.rate != 20:
        raise Wrong(f"The load was {run.label}, not 20/s. Set it with --request-rate-range.")
    if len(run.latencies_ms) != 60:
        raise Wrong(f"{len(run.latencies_ms)} requests were sent. Add --request-count 60.")
    gaps = np.diff(run.sent_s) * 1000
    # Of Poisson gaps, about 15% are this near the mean. Of constant ones, nearly all.
    if np.mean(abs(gaps - 50) < 10) > 0.4:
        raise Wrong("The requests came at even intervals. Choose another --request-distribution.")
    sent = np.array(run.sent_s)
    answered = sent + np.array(run.latencies_ms) / 1000
    inside = max(int(np.sum((sent <= moment) & (moment < answered))) for moment in sent)
    if inside <= 5:
        raise Wrong(
            f"At most {inside} request(s) were inside at once, yet `slow` is overloaded at this "
            "rate. Send to that model, with the flag that keeps perf_analyzer from waiting."
        )
    return f"Up to {inside} requests were inside at once: the queue that users would wait in."


EXERCISES = {
    "cold-start": ModelExercise(
        check_cold_start,
        hints=[
            "Which method does Triton call, and wait for, before it sends any request?",
            "Call get_ready() in initialize.",
        ],
        answer=[Edit("1/model.py", "pass", "get_ready()")],
    ),
    "callers-needed": CellExercise(
        check_callers_needed,
        hints=[
            "Each client has one request inside, so clients = throughput × latency.",
            "Turn the milliseconds into seconds, and round up with math.ceil.",
        ],
        answer="""import math


def callers_needed(rate: float, latency_ms: float) -> int:
    return math.ceil(rate * latency_ms / 1000)""",
    ),
    "open-load": CellExercise(
        check_open_load,
        hints=[
            "Start from the command line above, and put back the flag that it leaves out.",
            "The model is slow.name, at slow.grpc. The line that measure() printed for the "
            "Poisson run has the other flags.",
        ],
        answer="""def open_load() -> bench.Run:
    return bench.perf_analyzer(
        f"-m {slow.name} -i grpc -u {slow.grpc} --input-data data/perf-language-id.json --async"
        " --request-rate-range 20 --request-distribution poisson --request-count 60"
    )""",
    ),
}
