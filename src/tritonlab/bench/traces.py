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


@dataclass(frozen=True)
class Span:
    """One model's part in one request, in milliseconds since that request arrived."""

    model: str
    arrived_ms: float
    started_ms: float
    ended_ms: float


def read_traces(records: list[dict[str, Any]], model: str) -> list[Trace]:
    stamps = _stamps(records)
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


def read_spans(records: list[dict[str, Any]], model: str) -> list[Span]:
    """The slowest request to `model`, and then every request that it made, in order."""
    stamps = _stamps(records)
    ran = [r for r in records if "model_name" in r and "COMPUTE_END" in stamps[r["id"]]]

    def times(record: dict[str, Any]) -> list[int]:
        return [stamps[record["id"]][n] for n in ("QUEUE_START", "COMPUTE_START", "COMPUTE_END")]

    ours = [record for record in ran if record["model_name"] == model]
    family = sorted(ours, key=lambda record: times(record)[0] - times(record)[2])[:1]
    for parent in family:  # grows while we walk it
        family += [record for record in ran if record.get("parent_id") == parent["id"]]
    return [
        Span(record["model_name"], *((ns - times(family[0])[0]) / 1e6 for ns in times(record)))
        for record in sorted(family, key=times)
    ]


def _stamps(records: list[dict[str, Any]]) -> dict[int, dict[str, int]]:
    stamps: dict[int, dict[str, int]] = defaultdict(dict)
    for record in records:
        stamps[record["id"]] |= {
            stamp["name"]: stamp["ns"] for stamp in record.get("timestamps", [])
        }
    return stamps
