"""Read what a perf_analyzer command line will send, and where."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Flags:
    words: Sequence[str]
    model: str
    grpc: bool
    streaming: bool
    address: str
    callers: float
    requests: int | None  # unknown if perf_analyzer measures in windows
    rate: float | None


def read_flags(words: Sequence[str]) -> Flags:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("-m", "-i", "-u", "--request-count", "--warmup-request-count"):
        parser.add_argument(flag, nargs="?", const="", default="")
    parser.add_argument("--request-rate-range", nargs="?", dest="rates")
    parser.add_argument("--concurrency-range", "--periodic-concurrency-range", "-t", nargs="?")
    given = parser.parse_known_args(words)[0]
    grpc = given.i.lower() == "grpc"
    callers = _numbers(given.concurrency_range)[:2] or [1]
    count, warm_up = map(sum, map(_numbers, (given.request_count, given.warmup_request_count)))
    return Flags(
        words=words,
        model=given.m,
        grpc=grpc,
        streaming="--streaming" in words,
        address=given.u or ("localhost:8001" if grpc else "localhost:8000"),
        callers=float("inf") if callers[1:] == [0] else max(callers),  # an end of 0 is no end
        requests=int(count + warm_up) if count else None,
        rate=next(iter(_numbers(given.rates)), None),
    )


def _numbers(text: str | None) -> list[float]:
    # Anything else is perf_analyzer's to refuse.
    return [float(n) for n in (text or "").split(":") if re.fullmatch(r"\d{1,15}(\.\d*)?|\.\d+", n)]
