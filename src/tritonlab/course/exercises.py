"""What an exercise is, and the tools that its check is written with."""

import reprlib
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab.course import material
from tritonlab.course.calls import Request, call
from tritonlab.server import Endpoint

_short = reprlib.Repr()
_short.maxstring = 80


class Wrong(Exception):
    """Raised by a check: what went wrong with the attempt, and what to try."""


class NotAttempted(Exception):
    """Raised for an exercise that is as it was handed out."""


@dataclass(frozen=True)
class Edit:
    """A change to one file of a model."""

    file: str
    old: str
    new: str

    def applied_to(self, text: str) -> str:
        assert text.count(self.old) == 1, f"{self.file} must hold {self.old!r} exactly once"
        return text.replace(self.old, self.new)

    def apply(self, folder: Path) -> None:
        path = folder / self.file
        path.write_text(self.applied_to(path.read_text(encoding="utf-8")), encoding="utf-8")


@dataclass(frozen=True)
class ModelExercise:
    """The learner edits practice/NAME. The check gets that model, freshly loaded.

    A check that passes may return a remark for the learner.
    """

    check: Callable[[Endpoint], str | None]
    hints: Sequence[str]
    answer: Sequence[Edit]


@dataclass(frozen=True)
class CellExercise:
    """The learner writes a function in the cell tagged `exercise:NAME`. The check gets it."""

    check: Callable[[Callable[..., Any]], str | None]
    hints: Sequence[str]
    answer: str


Exercise = ModelExercise | CellExercise


def load_exercises(lesson: str) -> dict[str, Exercise]:
    path = material.ROOT / "notebooks" / "exercises" / f"lesson_{lesson}.py"
    return dict(runpy.run_path(str(path))["EXERCISES"])


def outputs_of(model: Endpoint, request: Request) -> dict[str, Any]:
    """The outputs for a good request, which the learner's model must not refuse."""
    reply = call(model, request, timeout=20)
    if reply.status != "OK":
        sent = ", ".join(map(_short.repr, request.values()))
        raise Wrong(
            f"Sent {sent}, and the request failed with {reply.status}:\n{reply.message.strip()}\n"
            "Correct what that message names, save, and check again."
        )
    return reply.outputs


def result_of(function: Callable[..., Any], *arguments: Any) -> Any:
    """What the learner's function returns, with whatever it raises turned into a verdict."""
    try:
        return function(*arguments)
    except NotImplementedError:
        raise NotAttempted(
            "Write the function in the cell above, run that cell, then this one."
        ) from None
    except Exception as error:
        sent = ", ".join(map(repr, arguments))
        raise Wrong(
            f"Called with {sent}, your function raised {type(error).__name__}: {error}\n"
            "Call it yourself in a new cell to see the line."
        ) from None
