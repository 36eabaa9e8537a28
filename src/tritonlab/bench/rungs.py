"""One of the things that a benchmark compares, and whether it differs from another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TypeVar

import numpy as np

from tritonlab.bench.run import Run

LEAST_DIFFERENCE = 1.1  # medians closer than this are noise on a laptop, whatever the spread
T = TypeVar("T")


@dataclass
class RungResult:
    """One of the things compared."""

    name: str
    runs: list[Run] = field(default_factory=list)  # the repeats, all at one level of load
    levels: list[Run] = field(default_factory=list)  # the runs from which that level was chosen
    lines_per_request: int = 1
    errors: int = 0
    error: str = ""
    sample_bleu: float | None = None
    same_answers: float | None = None  # the share of the sample answered as the first rung did
    whole_bleu: float | None = None
    saturated: list[float] = field(default_factory=list)  # lines a second, served
    direct: list[float] = field(default_factory=list)  # and without the server
    direct_parameters: dict[str, str] = field(default_factory=dict)  # the best of those tried
    memory_mb: list[float] = field(default_factory=list)  # after each round of the soak
    peak_memory_mb: float | None = None

    @property
    def speeds(self) -> list[float]:
        """Lines a second, in each repeat."""
        return [run.throughput * self.lines_per_request for run in self.runs]

    @property
    def p95_ms(self) -> float:
        return float(np.percentile([ms for run in self.runs for ms in run.latencies_ms], 95))


def in_turns(compared: Sequence[T], round_number: int) -> list[T]:
    """The order for one round. It rotates, so that none is always the first, or the last."""
    first = round_number % max(len(compared), 1)
    return [*compared[first:], *compared[:first]]


def verdict(baseline: list[float], other: list[float]) -> str:
    """Claims a difference only if the repeats do not overlap and their medians are well apart."""
    if min(len(baseline), len(other)) < 2:
        return "too few runs"
    if min(other) > max(baseline) and median(other) >= median(baseline) * LEAST_DIFFERENCE:
        return "faster"
    if max(other) < min(baseline) and median(other) <= median(baseline) / LEAST_DIFFERENCE:
        return "slower"
    return "no difference"
