"""What an exercise is, and the tools that its check is written with."""

import reprlib
import runpy
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonlab import material
from tritonlab.course.agreement import batched_against_single
from tritonlab.server import Endpoint
from tritonlab_tools.client.calls import Reply, Request, call

PATIENCE_SECONDS = 20
_short = reprlib.Repr()
_short.maxstring = 80


class Wrong(Exception):
    """Raised by a check: what went wrong with the attempt, and what to try."""


class NotAttempted(Exception):
    """Raised for an exercise that is as it was handed out."""


@dataclass(frozen=True)
class Edit:
    """A change to one file of a model. With nothing for `old`, it writes the whole file."""

    file: str
    old: str
    new: str

    def applied_to(self, text: str) -> str:
        if not self.old:
            return self.new
        assert text.count(self.old) == 1, f"{self.file} must hold {self.old!r} exactly once"
        return text.replace(self.old, self.new)

    def apply(self, folder: Path) -> None:
        path = folder / self.file
        path.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text(encoding="utf-8") if self.old else ""
        path.write_text(self.applied_to(text), encoding="utf-8")


@dataclass(frozen=True)
class Move:
    """Renames a file or a folder. With nothing for `to`, it deletes a folder."""

    file: str
    to: str = ""

    def apply(self, folder: Path) -> None:
        if self.to:
            (folder / self.file).rename(folder / self.to)
        else:
            shutil.rmtree(folder / self.file)

    def __str__(self) -> str:
        return f"Rename {self.file} to {self.to}." if self.to else f"Take {self.file} out."


@dataclass(frozen=True)
class ModelExercise:
    """The learner edits practice/NAME. The check gets that model, freshly loaded.

    If the course has no such folder, the learner writes the model from nothing.
    A check that passes may return a remark for the learner.
    """

    check: Callable[[Endpoint], str | None]
    hints: Sequence[str]
    answer: Sequence[Edit]
    config: str | None = None  # the config name of the server that loads it
    model: str | None = None  # if it is not NAME: several exercises may build one model


@dataclass(frozen=True)
class CellExercise:
    """The learner writes a function in the cell tagged `exercise:NAME`. The check gets it."""

    check: Callable[[Callable[..., Any]], str | None]
    hints: Sequence[str]
    answer: str


@dataclass(frozen=True)
class FolderExercise:
    """The learner edits a folder of the workspace that is not one model. The check gets it."""

    folder: str
    check: Callable[[Path], str | None]
    hints: Sequence[str]
    answer: Sequence[Edit | Move]


Exercise = ModelExercise | CellExercise | FolderExercise


def folder_of(name: str, exercise: ModelExercise | FolderExercise) -> str:
    if isinstance(exercise, FolderExercise):
        return exercise.folder
    return f"practice/{exercise.model or name}"


def load_exercises(lesson: str) -> dict[str, Exercise]:
    path = material.ROOT / "notebooks" / "exercises" / f"lesson_{lesson}.py"
    return dict(runpy.run_path(str(path))["EXERCISES"])


def reply_to(model: Endpoint, request: Request) -> Reply:
    """An answer or an error. After one request with neither, there is no use in sending more."""
    reply = call(model, request, timeout=PATIENCE_SECONDS)
    if reply.status == "DEADLINE_EXCEEDED":
        sent = _brief(request.values())
        raise Wrong(f"Sent {sent}, and got no answer in {PATIENCE_SECONDS} s: {reply.message}")
    return reply


def outputs_of(model: Endpoint, request: Request) -> dict[str, Any]:
    """The outputs for a good request, which the learner's model must not refuse."""
    reply = reply_to(model, request)
    if reply.status != "OK":
        sent = _brief(request.values())
        raise Wrong(
            f"Sent {sent}, and the request failed with {reply.status}:\n{reply.message.strip()}\n"
            "Correct what that message names, save, and check again."
        )
    return reply.outputs


def require_refusal(reply: Reply, what: str) -> None:
    if reply.status == "OK":
        raise Wrong(
            f"{what} was answered with {reply.outputs}. The caller cannot tell that anything "
            "went wrong: respond with an error instead."
        )
    if reply.status != "INVALID_ARGUMENT":
        raise Wrong(
            f"{what} failed with {reply.status}:\n{reply.message.strip()}\nThat blames the server. "
            "Respond with a pb_utils.TritonError whose code is INVALID_ARG."
        )


def require_same_in_a_batch(model: Endpoint, requests: Sequence[Request]) -> list[Reply]:
    """The replies to `requests`, which must be the same sent together as sent one by one."""
    for _ in range(3):  # on a busy machine, requests can miss each other
        agreement = batched_against_single(model, requests, send=reply_to)
        if agreement.differences:
            raise Wrong(f"An answer depends on its neighbours.\n{agreement.differences[0]}")
        if agreement.shared:
            return agreement.together
    raise Wrong(f"{len(requests)} requests were sent at once, but no two shared an execution.")


def result_of(function: Callable[..., Any], *arguments: Any) -> Any:
    """What the learner's function returns, with whatever it raises turned into a verdict."""
    try:
        return function(*arguments)
    except NotImplementedError:
        raise NotAttempted(
            "Write the function in the cell above, run that cell, then this one."
        ) from None
    except Exception as error:
        sent = _brief(arguments) or "no arguments"
        raise Wrong(
            f"Called with {sent}, your function raised {type(error).__name__}: {error}\n"
            "Call it yourself in a new cell to see the line."
        ) from None


def _brief(values: Iterable[Any]) -> str:
    return ", ".join(map(_short.repr, values))
