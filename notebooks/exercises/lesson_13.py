"""Checks, hints and answers for lesson 13."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import pairwise
from typing import Any

import numpy as np
import requests
import tritonclient.grpc as grpcclient
from tritonclient.utils import InferenceServerException

from tritonlab.course.exercises import (
    PATIENCE_SECONDS,
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import Endpoint, live

ORDINARY, URGENT, METRIC = 10, 5, "words_dropped_total"


def tickets(model: Endpoint, priorities: list[int]) -> list[int | None]:
    """Send these while the model is busy. None for each that was refused."""
    text = np.array([["help"]], dtype=object)
    inputs = [grpcclient.InferInput("INPUT_TEXT", [1, 1], "BYTES").set_data_from_numpy(text)]
    answers: list[Future[Any]] = []
    with grpcclient.InferenceServerClient(model.grpc) as client:
        for priority in [0, *priorities]:
            answer: Future[Any] = Future()
            answers.append(answer)

            def note(result: Any, error: Any, answer: Future[Any] = answer) -> None:
                answer.set_result(error or result)  # no more: in this thread, a failure is lost

            client.async_infer(
                model.name, inputs, note, priority=priority, client_timeout=PATIENCE_SECONDS
            )
            time.sleep(0.05 if len(answers) == 1 else 0)
        return [ticket_in(answer.result()) for answer in answers[1:]]


def ticket_in(result: Any) -> int | None:
    if isinstance(result, InferenceServerException):
        if result.status() == "StatusCode.UNAVAILABLE":
            return None
        raise Wrong(f"A request failed, and not for a full queue:\n{result.message().strip()}")
    ticket = result.as_numpy("TICKET")
    if ticket is None or ticket.size != 1 or ticket.dtype == object:
        raise Wrong(f"TICKET is {ticket}, and should be one number. Change only the batcher.")
    return int(ticket.item())


def check_help_desk(model: Endpoint) -> str:
    got = tickets(model, [0] * ORDINARY + [1] * URGENT)
    ordinary, urgent = ([t for t in part if t] for part in (got[:ORDINARY], got[ORDINARY:]))
    if len(urgent) < URGENT:
        raise Wrong(
            f"{URGENT - len(urgent)} of {URGENT} urgent requests were refused. Limit only the "
            "queue of the ordinary level, with priority_queue_policy."
        )
    if not 3 <= len(ordinary) <= 6:  # the batcher may already hold one or two
        raise Wrong(
            f"Of {ORDINARY} ordinary requests sent at once, {len(ordinary)} were let in. About 3 "
            "should wait. A request with no priority has the level default_priority_level."
        )
    if max(urgent) > max(ordinary):
        raise Wrong("The urgent requests waited behind the ordinary ones. Level 1 is served first.")
    return f"{len(ordinary)} ordinary requests got in, and all {URGENT} urgent ones passed them."


def check_with_retries(with_retries: Callable[[Any, Any], Any]) -> None:
    def attempt(*statuses: str) -> tuple[Any, int, list[float]]:
        left, pauses = list(statuses), list[float]()

        def pause(seconds: float) -> None:
            pauses.append(seconds)
            if len(pauses) > 100:
                raise RuntimeError("it has paused 100 times, so its loop never ends")

        def call() -> str:
            if left:
                raise InferenceServerException("No.", f"StatusCode.{left.pop(0)}")
            return "the answer"

        def guarded() -> Any:
            try:
                return with_retries(call, pause)
            except InferenceServerException as error:
                return error

        return result_of(guarded), len(statuses) - len(left), pauses

    trials = []
    for _ in range(200):  # so that any jitter evens out
        result, _, pauses = attempt(*["UNAVAILABLE"] * 3)
        trials.append(pauses)
        if result != "the answer":
            raise Wrong(f"The fourth try would have worked, but you gave {result!r}. Return it.")
        if len(pauses) != 3:
            raise Wrong(
                f"After three refusals you paused {len(pauses)} times. Pause after each, "
                "with the `sleep` that you are given."
            )
    means = np.mean(trials, axis=0).round(4).tolist()
    if any(b <= 1.1 * a for a, b in pairwise([0.0, *means])):
        raise Wrong(f"On average your pauses are {means} s. Make them clearly longer each time.")
    result, tries, _ = attempt(*["UNAVAILABLE"] * 9)
    if tries != 4 or not isinstance(result, InferenceServerException):
        raise Wrong(
            f"Against a server that kept refusing, you tried {tries} times and gave {result!r}. "
            "After the fourth, raise its error."
        )
    for status in ("INVALID_ARGUMENT", "DEADLINE_EXCEEDED"):
        if not isinstance(attempt(status)[0], InferenceServerException):
            raise Wrong(f"You tried again after {status}, or hid it. Retry only UNAVAILABLE.")


def check_trimmer(model: Endpoint) -> None:
    before = sum(live.gauges(model, METRIC).values())  # a reload may keep the old count
    for text in ("one two", "1 2 3 4 5 6 7 8", "1 2 3 4 5 6 7"):
        outputs_of(model, {"INPUT_TEXT": text})
    if not (counts := live.gauges(model, METRIC)):
        raise Wrong(
            f"The metrics page has no {METRIC} with the label model={model.name!r}. Keep both "
            "the family and the metric in `self`."
        )
    page = requests.get(f"http://{model.metrics}/metrics", timeout=30).text
    if f"TYPE {METRIC} counter" not in page:
        raise Wrong("A total that only rises is a COUNTER. Prometheus's rate() relies on that.")
    if (counted := sum(counts.values()) - before) != 5:
        raise Wrong(
            f"Texts of 2, 8 and 7 words lose 5 in all, but the counter rose by {counted:g}."
        )


EXERCISES = {
    "help-desk": ModelExercise(
        check_help_desk,
        hints=[
            "Start from the lesson's config with two levels. Only the limit on the queue differs.",
            "Inside dynamic_batching: priority_levels: 2, default_priority_level: 2, and "
            "priority_queue_policy { key: 2, value { max_queue_size: 3 } }",
        ],
        answer=[
            Edit(
                "config.pbtxt",
                "{ }  # it has nothing to merge, but the queue's settings live in here",
                "{\n  priority_levels: 2\n  default_priority_level: 2\n"
                "  priority_queue_policy { key: 2, value { max_queue_size: 3 } }\n}",
            )
        ],
    ),
    "with-retries": CellExercise(
        check_with_retries,
        hints=[
            "Loop over range(4), with `return call()` inside a try. Under `except "
            "InferenceServerException as error`, a bare `raise` raises the same error again.",
            'Raise if error.status() != "StatusCode.UNAVAILABLE", or if this was the last try. '
            "Otherwise sleep(0.1 * 2**attempt), times a random factor from 1 to 1.5.",
        ],
        answer="""import random


def with_retries(call: Callable[[], object], sleep: Callable[[float], None]) -> object:
    for attempt in range(4):
        try:
            return call()
        except InferenceServerException as error:
            if error.status() != "StatusCode.UNAVAILABLE" or attempt == 3:
                raise
            sleep(0.1 * 2**attempt * random.uniform(1, 1.5))""",
    ),
    "trimmer": ModelExercise(
        check_trimmer,
        hints=[
            "Copy clerk's family and metric into initialize, under the new name.",
            "A counter can only rise, so a short text must add 0: "
            "increment(max(0, len(words) - self.limit)).",
        ],
        answer=[
            Edit(
                "1/model.py",
                "        self.limit = 5\n",
                "        self.limit = 5\n"
                "        self.family = pb_utils.MetricFamily(\n"
                f'            name="{METRIC}",\n'
                '            description="Words cut off",\n'
                "            kind=pb_utils.MetricFamily.COUNTER,\n"
                "        )\n"
                '        self.dropped = self.family.Metric(labels={"model": args["model_name"]})\n',
            ),
            Edit(
                "1/model.py",
                "            short =",
                "            self.dropped.increment(max(0, len(words) - self.limit))\n"
                "            short =",
            ),
        ],
    ),
}
