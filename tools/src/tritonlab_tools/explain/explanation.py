"""Find each failure in a log of any size, and its root cause."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tritonlab_tools.errors import LabError, program
from tritonlab_tools.explain.advice import advice_for
from tritonlab_tools.explain.lines import Line, read_lines
from tritonlab_tools.explain.log import without_noise
from tritonlab_tools.explain.messages import Joiner
from tritonlab_tools.explain.reading import Fault, Reading
from tritonlab_tools.explain.shapes import shape_advice
from tritonlab_tools.findings import printable

MAX_SHOWN, MAX_SOURCES = 900, 200
# A request that Triton refuses need not be the client's.
_REFUSED = (
    r".{0,100}(unexpected (shape|inference)|data-type is|inputs but got|size mismatch|batch.size)"
)
_INNER_CALLS = {
    f"Error when running inference: {_REFUSED}": (
        "It is a request that a model's own code made to another model, so look there."
    ),
    f"in ensemble '[^']*', {_REFUSED}": (
        "It is the ensemble's request to a step, so the tensor may come from an earlier step."
    ),
}
_INNER_ERROR = re.compile(
    r"\b\w{0,60}(?:Error|Exception): |Status Message: |Assertion failed: |what\(\): |Error Code \d"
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
        unknown = "The message is not recognised. Search Triton's GitHub issues for it."
        advice = [
            f"    Cause: {self.cause or unknown}",
            *([f"    Fix: {self.fix}"] * bool(self.fix)),
        ]
        return "\n".join([f"{title}, at line {self.line:,}:", *quoted, *advice])


@dataclass(frozen=True, repr=False)
class Explanation:
    failures: list[Failure]
    note: str = ""
    is_healthy: bool = False  # the log shows a started Triton, and no failure

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [*map(str, self.failures), self.note]))


def explain(log: str | Path | BinaryIO) -> Explanation:
    """`log` is a file's path, or a binary stream. It holds a server's log or a client's error."""
    try:
        with Path(log).open("rb") if isinstance(log, str | os.PathLike) else log as file:
            readings = _read(read_lines(file))
    except OSError as error:
        raise LabError(
            f"Cannot read {printable(str(log)[:300])}: {error.strerror}. Name a file, or send the "
            f"text to `{program()} explain -`."
        ) from None
    return _conclusion(readings)


def _read(lines: Iterable[Line]) -> list[Reading]:
    """Each source by itself: a model that loads in one pod is not fixed in another."""
    sources: dict[str, tuple[Joiner, Reading]] = {}
    for number, source, text in lines:
        if source not in sources:
            if len(sources) == MAX_SOURCES:
                raise LabError(f"That log mixes over {MAX_SOURCES} programs. Give only Triton's.")
            sources[source] = Joiner(), Reading()
        joiner, reading = sources[source]
        for message in joiner.take(number, text):
            reading.take(message)
    for joiner, reading in sources.values():
        for message in joiner.finish():
            reading.take(message)
    return [reading for _, reading in sources.values()]


def _conclusion(readings: list[Reading]) -> Explanation:
    has_served = any(reading.has_served for reading in readings)
    faults = [fault for reading in readings for fault in reading.faults.values()]
    notes = []
    for banner in filter(None, (reading.no_gpu for reading in readings)):
        if any(banner.text in fault.text for fault in faults):
            continue
        if banner.is_error or not (has_served or faults):
            faults.append(Fault(None, banner.line, banner.text, "load"))
        else:  # which may be what was meant
            notes.append(f"Line {banner.line:,} says that the server has no GPU.")
    faults = faults or [echo for reading in readings for echo in reading.echoes.values()][:1]

    unfinished = [name for r in readings if not r.echoes for name in r.loading]
    if not (faults or has_served or unfinished):  # only a part of a message was given
        faults = [reading.fragment for reading in readings if reading.fragment][:1]
    if unfinished:
        notes.append(
            f"The log ends while {_named(unfinished)} is loading. If it has been long, look for "
            "something that blocks in initialize()."
        )
    if recovered := [name for reading in readings for name in reading.recovered]:
        notes.append(f"{_named(recovered)} failed, but loaded later.")
    if left_out := sum(reading.left_out for reading in readings):
        notes.append(f"{left_out:,} further errors are left out.")

    is_healthy = has_served and not faults and not unfinished
    if is_healthy:
        probe = f"For wrong answers or hangs, try `{program()} probe`."
        notes.insert(0, f"No failure is in this log. If a request failed, give its error. {probe}")
    elif not faults and not unfinished:
        notes.append(
            "This log is not recognised: it shows neither an error nor a started Triton. "
            "Give the server's whole log, with its standard error (2>&1), or a client's error."
        )
    failures: dict[tuple[str | None, str], Failure] = {}  # replicas fail in the same words
    for fault in sorted(faults, key=lambda fault: fault.line):
        failures.setdefault((fault.model, fault.text), _failure(fault))
    return Explanation(list(failures.values()), " ".join(dict.fromkeys(notes)), is_healthy)


def _named(models: list[str]) -> str:
    return ", ".join(printable(repr(name)) for name in sorted(set(models)))


def _failure(fault: Fault) -> Failure:
    text = without_noise(fault.text)
    advice = advice_for(text, fault.when)
    if advice and advice.general and fault.clues and not advice_for(fault.clues, fault.when):
        advice = None  # it would guess, though the log gives a reason that is not known here
    cause, fix = (advice.cause, advice.fix) if advice else (None, None)
    if fault.when == "request":
        cause, fix = shape_advice(text) or (cause, fix)
        caller = next((who for sign, who in _INNER_CALLS.items() if re.search(sign, text)), None)
        cause = f"{cause} {caller}" if cause and caller else cause
    return Failure(fault.model, fault.line, _shortened(text), cause, fix)


def _shortened(text: str) -> str:
    """Its start, its end, and the innermost error, which a long stack may put between them."""
    if len(text) <= MAX_SHOWN:
        return text
    innermost = max((found.start() for found in _INNER_ERROR.finditer(text)), default=0)
    if innermost >= len(text) - 500:
        return f"{text[:400]} ... {text[-500:]}"
    if innermost < 400:
        return f"{text[: innermost + 400]} ... {text[max(innermost + 400, len(text) - 300) :]}"
    return f"{text[:300]} ... {text[innermost : innermost + 400]} ..."
