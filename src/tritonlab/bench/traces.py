"""Turn Triton's trace records into one line for each request."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

_MOMENTS = ("QUEUE_START", "COMPUTE_START", "COMPUTE_END")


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
    times = sorted(request["times"] for request in _ran(records) if request["model_name"] == model)
    # Triton stamps all the requests of one execution with the same start.
    starts = sorted({started for _, started, _ in times})
    numbers = {started: number for number, started in enumerate(starts, start=1)}
    return [Trace(numbers[row[1]], *((ns - times[0][0]) / 1e6 for ns in row)) for row in times]


def read_spans(records: list[dict[str, Any]], model: str) -> list[Span]:
    """The slowest request to `model`, and then every request that it made, in order."""
    ran = _ran(records)
    ours = [request for request in ran if request["model_name"] == model]
    family = sorted(ours, key=lambda request: request["times"][0] - request["times"][2])[:1]
    for parent in family:  # grows while we walk it
        family += [request for request in ran if request.get("parent_id") == parent["id"]]
    return [
        Span(each["model_name"], *((ns - family[0]["times"][0]) / 1e6 for ns in each["times"]))
        for each in sorted(family, key=lambda request: request["times"])
    ]


def _ran(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each request's record, with its `times`. One that was refused, or cached, never ran."""
    stamps: dict[int, dict[str, int]] = defaultdict(dict)
    for record in records:
        stamps[record["id"]] |= {each["name"]: each["ns"] for each in record.get("timestamps", [])}
    return [
        record | {"times": [stamps[record["id"]][moment] for moment in _MOMENTS]}
        for record in records
        if "model_name" in record and stamps[record["id"]].keys() >= set(_MOMENTS)
    ]
