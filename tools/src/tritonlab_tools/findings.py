"""One thing that is wrong with a file."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """An error means that Triton would refuse the model, or that every request would fail."""

    level: Literal["error", "warning"]
    file: str
    line: int  # from 1; a finding about a whole file or folder has 1
    message: str
    fix: str

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}: {self.level}: {self.message}") + printable(
            self.fix, "\n    Fix: "
        )


def error(file: Path, line: int, message: str, fix: str) -> Finding:
    return Finding("error", str(file), line, message, fix)


def warning(file: Path, line: int, message: str, fix: str) -> Finding:
    return Finding("warning", str(file), line, message, fix)


def printable(text: str, before: str = "") -> str:
    """Other people's text must not steer a terminal."""
    return before + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def closest(name: str, known: Iterable[str]) -> str | None:
    """What `name` is probably a misspelling of."""
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower()[:200], by_lower, n=1)
    return by_lower[close[0]] if close else None


def choose_from(name: str, known: Sequence[str]) -> str:
    meant = closest(name, known)
    return (
        f"Write {meant!r}."
        if meant
        else f"Use one of: {', '.join(known[:30]) or '(there are none)'}."
    )
