"""Find each failure in a log of any size, and its root cause."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from tritonlab_tools.errors import LabError, program
from tritonlab_tools.explain import log as reader
from tritonlab_tools.explain.advice import advice_for
from tritonlab_tools.files import encoding_of
from tritonlab_tools.findings import printable

MAX_LINE, MAX_SHOWN, MAX_FAILURES = 20_000, 700, 200
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# What docker compose, kubectl, mpirun and their timestamps put before a line.
_WRAPPER = re.compile(
    r"(?:[\w.-]{1,100} +\| ?|\[pod/\S{1,200}\] |\[\d+,\d+\]<std\w+>: ?)?"
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) (?![IWE] +\d+ ))?"
)
_DULL = re.compile(r"I\d{4} (?!.*(?:load|stub))")  # most of a large log
_FAILED = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"Poll failed for model directory '(?P<model>.*?)': (?P<why>.*)",
        r"failed to load (?:model )?'(?P<model>.*?)'(?: version \d+)?: (?P<why>.*)",
        r"(?:Invalid argument: )?(?P<why>(?:in )?ensemble '?(?P<model>[^\s',]+)'?[ ,].*)",
        r"(?P<why>version \d+ is specified for model '(?P<model>.*?)', but.*)",
    )
]
_TABLE_ROW = re.compile(r"\| *(?P<model>[^|]{1,300}?) *\|[^|]*\| *UNAVAILABLE: (?P<why>[^|]*)")
_LOADING = re.compile(r"(?:re-)?loading: (.*):\d+$")
_LOADED = re.compile(r"successfully loaded '(.*?)'")
_IN_PATH = re.compile(r"([^/']{1,255})/\d+/[^/']*'")
# They follow from a failure, and say nothing of its cause.
_ECHO = re.compile(
    r"failed to load all models|Failed to create instance|^Failed to initialize Python"
)


@dataclass(frozen=True)
class Failure:
    model: str | None  # None if it is the server's, or a request's
    line: int
    message: str
    cause: str | None  # None if it is not known
    fix: str | None

    def __str__(self) -> str:
        title = printable(f"Model {self.model!r}" if self.model else "Error")
        quoted = [printable(line, "    > ") for line in self.message.split("\n") if line.strip()]
        unknown = "Not one that is known here. Search Triton's GitHub issues for the message."
        advice = [
            f"    Cause: {self.cause or unknown}",
            *([f"    Fix: {self.fix}"] * bool(self.fix)),
        ]
        return "\n".join([f"{title}, at line {self.line:,}:", *quoted, *advice])


@dataclass(frozen=True, repr=False)
class Explanation:
    failures: list[Failure]
    note: str = ""

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [*map(str, self.failures), self.note]))


def explain(log: str | Path | BinaryIO) -> Explanation:
    """`log` is a file's path, or a binary stream."""
    reading = _Reading()
    try:
        with Path(log).open("rb") if isinstance(log, str | os.PathLike) else log as file:
            for number, line in enumerate(_lines(file), start=1):
                reading.take(number, line)
    except OSError as error:
        raise LabError(
            f"Cannot read {str(log)[:300]}: {error.strerror}. Name a log file."
        ) from None
    return reading.result()


def _lines(file: BinaryIO) -> Iterator[str]:
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    start = buffered.peek(2)[:2]
    if start == b"\x1f\x8b":
        raise LabError(f"That file is compressed. Use: zcat FILE | {program()} explain -")
    text = io.TextIOWrapper(buffered, encoding_of(start), errors="replace")
    while line := text.readline(MAX_LINE):
        yield line.rstrip()
        while line and not line.endswith("\n"):
            line = text.readline(MAX_LINE)


@dataclass
class _Reading:
    failures: dict[str, Failure] = field(default_factory=dict)  # by model, or else by message
    loading: dict[str, int] = field(default_factory=dict)
    parser_error: str = ""  # the clues to the next failure
    ignored_version: str = ""
    is_triton: bool = False
    gave_up: bool = False
    left_out: int = 0

    def take(self, number: int, line: str) -> None:
        line = _COLOUR.sub("", line).lstrip()
        line = line[match.end() :] if (match := _WRAPPER.match(line)) else line
        if self.is_triton and _DULL.match(line):
            return
        level, message = reader.entry(line)
        self.is_triton = self.is_triton or bool(level)
        self.gave_up = self.gave_up or "failed to load all models" in message
        if reader.is_harmless(message) or self._follow_loads(number, message):
            return
        failed = next(filter(None, (p.match(message) for p in _FAILED)), None)
        if message.startswith("Error parsing text-format"):
            self.parser_error = self.parser_error or message
        elif message.startswith("ignore version directory") and re.search(r"'[^.']*\d", message):
            self.ignored_version = message
        elif failed and level != "I":
            self._model_failed(number, failed["model"], failed["why"])
        elif row := _TABLE_ROW.match(message):
            if row["model"] not in self.failures:
                self._add(row["model"], number, row["why"].strip())
        elif re.search(reader.STUB_FAILED, message):
            in_path = _IN_PATH.search(message)
            self._add(
                in_path[1] if in_path else next(reversed(self.loading), None), number, message
            )
        elif level == "E" or (level == "" and not message.startswith("|")):
            self._other(number, level, message)

    def _follow_loads(self, number: int, message: str) -> bool:
        if (started := _LOADING.match(message)) and len(self.loading) < MAX_FAILURES:
            self.loading[started[1]] = number
        if loaded := _LOADED.match(message):
            self.loading.pop(loaded[1], None)
            self.failures.pop(loaded[1], None)  # it was mended, and loaded again
        return bool(started or loaded)

    def _model_failed(self, number: int, model: str, why: str) -> None:
        if "text proto" in why and self.parser_error:
            why, self.parser_error = f"{self.parser_error}\n{why}", ""
        if "at least one version" in why:
            earlier = self.failures.get(model)
            missing = earlier.message if earlier and "is specified for" in earlier.message else ""
            why, self.ignored_version = f"{missing or self.ignored_version}\n{why}", ""
        # What the model printed just before it failed is the same failure.
        for key in [
            key for key, old in self.failures.items() if not old.model and old.message in why
        ]:
            del self.failures[key]
        self._add(model, number, why)

    def _other(self, number: int, level: str, message: str) -> None:
        looks_bad = level == "E" or re.match(r"error: |\[ERROR\]|\[[\w-]+\] ?\[ERROR\]", message)
        key = re.sub(r"\d+", "", message[:200])  # a request that fails a million times is one
        if key in self.failures or _ECHO.search(message):
            return
        if looks_bad or (not message.startswith(" ") and advice_for(message, general=False)):
            self._add(None, number, message, key)

    def _add(self, model: str | None, number: int, message: str, key: str = "") -> None:
        key = model or key or message
        self.loading.pop(key, None)
        if len(self.failures) >= MAX_FAILURES and key not in self.failures:
            self.left_out += 1
            return
        advice, shown = advice_for(message), reader.without_noise(message)
        shown = shown if len(shown) <= MAX_SHOWN else f"{shown[:200]} ... {shown[-500:]}"
        known = (advice.cause, advice.fix) if advice else (None, None)
        self.failures[key] = Failure(model, number, shown, *known)

    def result(self) -> Explanation:
        if self.parser_error:
            self._add(None, 1, self.parser_error)
        unfinished = ", ".join(printable(repr(name)) for name in self.loading)
        notes = [
            f"The log ends while {unfinished} is loading. If it has been long, look for something "
            "that blocks in initialize()." * bool(unfinished and not self.gave_up),
            f"{self.left_out:,} further errors are left out." * bool(self.left_out),
        ]
        if self.gave_up and not self.failures:
            message = "failed to load all models"
            cause = "A model failed, but this part of the log does not say which, or why."
            self.failures[message] = Failure(
                None, 1, message, cause, "Give the log from its start."
            )
        elif not self.failures:
            found = (
                "No failure is in this log."
                if self.is_triton
                else "This is no log that is known here."
            )
            notes.insert(0, f"{found} For wrong answers or hangs, try `{program()} probe`.")
        return Explanation(
            sorted(self.failures.values(), key=lambda f: f.line), " ".join(filter(None, notes))
        )
