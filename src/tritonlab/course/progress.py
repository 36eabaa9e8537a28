"""Which exercises a workspace's learner has tried and passed."""

import os
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError, material, stored
from tritonlab.course.exercises import load_exercises
from tritonlab.course.workspace import LOCK

FORMAT = 1
FILE = ".tritonlab-progress.json"
MAX_BYTES = 1_000_000
PASSED, TRIED = "passed", "tried"
_ADVICE = "Delete it, and run the checks again."


def read_progress(workspace: Path) -> dict[str, str]:
    """PASSED or TRIED, by LESSON/EXERCISE."""
    path = workspace / FILE
    if not os.path.lexists(path):
        return {}
    exercises = stored.load(path, FORMAT, _ADVICE, MAX_BYTES, _open_warily).get("exercises")
    if not isinstance(exercises, dict):
        raise LabError(f"{path} is damaged. {_ADVICE}")
    return {name: state for name, state in exercises.items() if state in (PASSED, TRIED)}


def record_progress(workspace: Path, exercise: str, passed: bool) -> None:
    """A pass stays a pass, whatever the learner tries afterwards."""
    try:
        with FileLock(workspace / LOCK):
            exercises = read_progress(workspace)
            if exercises.get(exercise) != PASSED:
                exercises[exercise] = PASSED if passed else TRIED
                stored.save(workspace / FILE, FORMAT, {"exercises": exercises})
    except OSError as error:
        raise LabError(f"Cannot write to {workspace}: {error.strerror}. Make room.") from None


def describe_progress(workspace: Path) -> str:
    saved, lines = read_progress(workspace), []
    total: list[str | None] = []
    for number, notebook in material.lessons().items():
        states = {name: saved.get(f"{number}/{name}") for name in load_exercises(number)}
        passed = [name for name in states if states[name] == PASSED]
        lines.append(f"{notebook.stem:32} {len(passed):2} of {len(states):2} passed")
        if any(states.values()):  # a lesson that is begun shows each exercise
            lines += [f"   {name}: {state or 'not attempted'}" for name, state in states.items()]
        total += states.values()
    return "\n".join(
        [*lines, f"\nYou have passed {total.count(PASSED)} of {len(total)} exercises."]
    )


def _open_warily(path: str, flags: int) -> int:
    # An instructor reads this too, and must not be led elsewhere or made to wait.
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
