"""Read what a perf_analyzer command line will send, and where."""

import argparse
import re
from collections.abc import Sequence

from tritonlab.server import Endpoint


class Flags:
    def __init__(self, words: Sequence[str]) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in (
            "-m",
            "-i",
            "-u",
            "--request-count",
            "--warmup-request-count",
            "--service-kind",
        ):
            parser.add_argument(flag, nargs="?", const="", default="")
        parser.add_argument("--request-rate-range", nargs="?", dest="rates")
        parser.add_argument("--concurrency-range", "--periodic-concurrency-range", "-t", nargs="?")
        given = parser.parse_known_args(words)[0]
        self.words, self.model = words, given.m
        self.grpc = given.i.lower() == "grpc"
        self.openai = given.service_kind == "openai"
        self.streaming = "--streaming" in words or self.openai
        self.address = given.u or ("localhost:8001" if self.grpc else "localhost:8000")
        callers = _numbers(given.concurrency_range)[:2] or [1]
        self.callers = float("inf") if callers[1:] == [0] else max(callers)  # an end of 0 is no end
        self.rate = next(iter(_numbers(given.rates)), None)
        count, warm_up = map(sum, map(_numbers, (given.request_count, given.warmup_request_count)))
        self.requests = int(count + warm_up) if count else None  # unknown if it measures in windows
        # Triton counts a decoupled model's request when `execute` returns, long before it ends.
        self.countable = bool(self.requests) and not self.streaming

    def sent_to(self, server: Endpoint) -> "Flags":
        """perf_analyzer obeys the last -u."""
        return Flags([*self.words, "-u", server.grpc if self.grpc else server.http])


def _numbers(text: str | None) -> list[float]:
    # Anything else is perf_analyzer's to refuse.
    return [float(n) for n in (text or "").split(":") if re.fullmatch(r"\d{1,15}(\.\d*)?|\.\d+", n)]
