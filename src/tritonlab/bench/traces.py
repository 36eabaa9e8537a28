"""Turn Triton's trace records into one line for each request."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Trace:
    """One request's times on the server, in milliseconds since the first request arrived."""

    execution: int  # from 1; requests with the same number shared a call of execute()
    arrived_ms: float
    started_ms: float
    ended_ms: float


def read_traces(records: list[dict[str, Any]], model: str) -> list[Trace]:
    stamps: dict[int, dict[str, int]] = defaultdict(dict)
    for record in records:
        stamps[record["id"]] |= {
            stamp["name"]: stamp["ns"] for stamp in record.get("timestamps", [])
        }
    ours = [stamps[record["id"]] for record in records if record.get("model_name") == model]
    times = sorted(
        (stamp["QUEUE_START"], stamp["COMPUTE_START"], stamp["COMPUTE_END"])
        for stamp in ours
        if "COMPUTE_END" in stamp  # one that was refused, or came from the cache, never ran
    )
    # Triton stamps all the requests of one execution with the same start.
    starts = sorted({started for _, started, _ in times})
    numbers = {started: number for number, started in enumerate(starts, start=1)}
    return [Trace(numbers[row[1]], *((ns - times[0][0]) / 1e6 for ns in row)) for row in times]
