"""Does a model answer a request the same in a batch as alone? For tests and exercise checks."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tritonlab.server import live
from tritonlab_tools.client.calls import Reply, Request, call, call_together
from tritonlab_tools.client.endpoint import Endpoint


@dataclass(frozen=True)
class Difference:
    request: Request
    alone: Reply
    together: Reply

    def __str__(self) -> str:
        alone, together = (r.message.strip() or r.outputs for r in (self.alone, self.together))
        sent = {name: np.array(rows, dtype=object).tolist() for name, rows in self.request.items()}
        return f"Request:    {sent}\nAlone:      {alone}\nIn a batch: {together}"


@dataclass(frozen=True)
class Agreement:
    alone: list[Reply]
    together: list[Reply]
    differences: list[Difference]
    shared: bool  # whether any requests shared an execution; if not, nothing was proved


def batched_against_single(
    model: Endpoint,
    requests: Sequence[Request],
    same: Callable[[Reply, Reply], bool] = operator.eq,
    send: Callable[[Endpoint, Request], Reply] = call,
) -> Agreement:
    """Send each request by itself, then all at once, and compare the replies, errors included."""
    alone = [send(model, request) for request in requests]
    before = live.counters(model)
    together = call_together(model, requests)
    during = live.counters(model) - before
    # Not len(requests): one that Triton itself refused never reached the model.
    shared = 0 < during.batch_sizes.total() < during.answered + during.failed
    differences = [
        Difference(*case)
        for case in zip(requests, alone, together, strict=True)
        if not same(*case[1:])
    ]
    return Agreement(alone, together, differences, shared)
