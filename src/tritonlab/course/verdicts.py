"""Display verdicts, hints and answers."""

import html
import os

from IPython.display import display

from tritonlab import LabError, material
from tritonlab.course import views
from tritonlab.course.exercises import CellExercise, Edit, Exercise, folder_of

PASSED, WRONG, NOT_ATTEMPTED = "passed", "wrong", "not attempted"
_COLOURS = {PASSED: "#2e8540", WRONG: "#d1495b", NOT_ATTEMPTED: "#8a8f98"}


def display_verdict(name: str, verdict: str, detail: str) -> None:
    display_note(f"{name}: {verdict}", detail, _COLOURS[verdict])
    # How CI proves the checks: it says beforehand what every verdict must be.
    expected = os.environ.get("TRITONLAB_EXPECT")
    if expected and verdict != expected:
        raise LabError(f"Exercise {name} should be '{expected}' but is '{verdict}'. {detail}")


def display_note(heading: str, detail: str, colour: str = "#3b7dd8") -> None:
    # In <pre>, which keeps the lines of an error message and which MathJax leaves alone.
    box = (
        f'<div style="border-left: 4px solid {colour}; padding: 0.3em 0.8em">'
        f"<strong>{html.escape(heading)}</strong>"
        '<pre style="white-space: pre-wrap; word-break: normal; font-family: inherit; margin: 0">'
        f"{html.escape(detail)}</pre></div>"
    )
    display({"text/html": box, "text/plain": f"{heading}\n{detail}"}, raw=True)


def display_answer(name: str, exercise: Exercise) -> None:
    if isinstance(exercise, CellExercise):
        views.display_code(f"One answer to {name}", exercise.answer, "python", [])
        return
    folder = folder_of(name, exercise)
    edits = [step for step in exercise.answer if isinstance(step, Edit)]
    for step in exercise.answer:
        if not isinstance(step, Edit):
            display_note(f"In {folder}/", str(step))
    for file in dict.fromkeys(edit.file for edit in edits):
        path = material.ROOT / folder / file
        before = after = path.read_text(encoding="utf-8") if path.exists() else ""
        own = [edit for edit in edits if edit.file == file]
        for edit in own:
            after = edit.applied_to(after)
        if own[0].old:
            views.display_code(f"{folder}/{file}", views.diff(before, after), "diff", [])
        else:
            views.display_code(f"{folder}/{file}", after.rstrip(), views.language_of(file), [])
