"""What a load of streamed requests came to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tritonlab.bench.run import Run, as_table


@dataclass(frozen=True, repr=False)
class StreamRun(Run):
    # For each request, in the order sent: when each of its responses came, since it was sent.
    pieces_ms: list[list[float]] = field(default_factory=list)

    @property
    def first_token_ms(self) -> list[float]:
        return [times[0] for times in self.pieces_ms]

    @property
    def between_tokens_ms(self) -> list[float]:
        return [float(gap) for times in self.pieces_ms for gap in np.diff(times)]

    @property
    def tokens_per_second(self) -> float:
        """Of all streams together. Each response counts as one token."""
        return self.throughput * float(np.mean([len(times) for times in self.pieces_ms]))


def read_pieces(request: Mapping[str, Any]) -> list[float]:
    """One request of perf_analyzer's export, without a last response that only says "done"."""
    times = [(ns - request["timestamp"]) / 1e6 for ns in request["response_timestamps"]]
    last = (request.get("response_outputs") or [{}])[-1] or {}
    # The numbers of such a response are stray memory, so only its texts can tell.
    texts = [value for value in last.values() if isinstance(value, str)]
    return times[:-1] if times[1:] and texts and not any(texts) else times


def stream_table(runs: Mapping[str, StreamRun]) -> Any:
    """A pandas table of tokens a second, time to first token, and time between tokens."""
    rows = [
        {
            "tokens/s": run.tokens_per_second,
            "first token p50 ms": np.percentile(run.first_token_ms, 50),
            "first token p95 ms": np.percentile(run.first_token_ms, 95),
            "between tokens p50 ms": np.percentile(run.between_tokens_ms or [np.nan], 50),
            "between tokens p95 ms": np.percentile(run.between_tokens_ms or [np.nan], 95),
        }
        for run in runs.values()
    ]
    return as_table(rows, list(runs))
