"""What one level of load came to."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, repr=False)
class Run:
    """Worked out from each request's timestamps, and from the server's own counters."""

    latencies_ms: list[float]  # in the order sent
    throughput: float  # requests answered a second
    sent_s: list[float] = field(default_factory=list)  # when each was sent, from the first
    concurrency: int | None = None  # what was asked for: this,
    rate: float | None = None  # or this
    queue_ms: float | None = None  # the mean for a request
    compute_ms: float | None = None
    batch_sizes: dict[int, int] = field(default_factory=dict)  # executions, by number of rows
    cache_hits: int = 0
    other_requests: int = 0  # that the shared server finished meanwhile
    began_at: float | None = None  # when the first was sent, as time.time() has it

    def percentile(self, percent: float) -> float:
        """The latency in milliseconds that this share of the requests stayed within."""
        return float(np.percentile(self.latencies_ms, percent))

    @property
    def mean_ms(self) -> float:
        return float(np.mean(self.latencies_ms))

    @property
    def sent_rate(self) -> float:
        """Requests really sent a second, which a short Poisson run can put far from `rate`."""
        return (len(self.sent_s) - 1) / self.sent_s[-1] if any(self.sent_s) else math.nan

    @property
    def mean_batch(self) -> float:
        """Rows in an execution."""
        rows = sum(size * count for size, count in self.batch_sizes.items())
        return rows / sum(self.batch_sizes.values()) if rows else math.nan

    @property
    def label(self) -> str:
        if self.rate is not None:
            return f"{readable(self.rate)}/s"
        return "1 caller" if self.concurrency == 1 else f"{self.concurrency} callers"

    def __repr__(self) -> str:
        others = f", beside {self.other_requests:,} other requests" if self.other_requests else ""
        return (
            f"{len(self.latencies_ms)} requests, {self.throughput:,.1f} a second, "
            f"median latency {self.percentile(50):,.2f} ms{others}"
        )


def readable(rate: float) -> str:
    """A binary search arrives at rates such as 1662.5625."""
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def labelled(runs: Mapping[str, Run] | Iterable[Run]) -> list[tuple[str, Run]]:
    return list(runs.items()) if isinstance(runs, Mapping) else [(run.label, run) for run in runs]


def table(runs: Mapping[str, Run] | Iterable[Run]) -> Any:
    """A pandas table with a row for each run. Columns that do not apply are left out."""
    pairs = labelled(runs)
    disturbed = any(run.other_requests for _, run in pairs)
    cached = any(run.cache_hits for _, run in pairs)
    rows = [
        {
            "requests": len(run.latencies_ms),
            "sent/s": run.sent_rate if run.rate else math.nan,
            "answered/s": run.throughput,
            "p50 ms": run.percentile(50),
            "p95 ms": run.percentile(95),
            "queue ms": run.queue_ms,
            "compute ms": run.compute_ms,
            "mean batch": run.mean_batch,
            "cache hits": run.cache_hits if cached else math.nan,
            "other traffic": run.other_requests if disturbed else math.nan,
        }
        for _, run in pairs
    ]
    return as_table(rows, [label for label, _ in pairs])


def as_table(rows: list[dict[str, Any]], labels: list[str]) -> Any:
    import pandas  # slow, and most importers make no table

    frame = pandas.DataFrame(rows, index=labels).dropna(axis="columns", how="all")
    return frame.round({name: 2 if "BLEU" in name else 1 for name in frame.columns})
