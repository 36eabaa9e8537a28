"""Which exercises a workspace's learner has tried and passed."""

import json
import os
import stat
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError

FORMAT = 1
FILE = ".tritonlab-progress.json"
MAX_BYTES = 1_000_000
PASSED, TRIED = "passed", "tried"


def read_progress(workspace: Path) -> dict[str, str]:
    """PASSED or TRIED, by LESSON/EXERCISE."""
    path = workspace / FILE
    try:
        # An instructor reads this too, and must not be led elsewhere or made to wait.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            content = json.loads(file.read(MAX_BYTES) if regular else b"")
        if content["format"] > FORMAT:
            raise LabError(f"{path} was saved by a newer tritonlab. Update tritonlab.")
        exercises = content["exercises"].items()
        return {name: state for name, state in exercises if state in (PASSED, TRIED)}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise LabError(f"{path} is damaged. Delete it, and run the checks again.") from None


def record_progress(workspace: Path, exercise: str, passed: bool) -> None:
    """A pass stays a pass, whatever the learner tries afterwards."""
    try:
        with FileLock(workspace / ".tritonlab.lock"):
            exercises = read_progress(workspace)
            if exercises.get(exercise) != PASSED:
                exercises[exercise] = PASSED if passed else TRIED
                partial = workspace / f"{FILE}.partial"
                content = {"format": FORMAT, "exercises": exercises}
                partial.write_text(json.dumps(content, indent=1), encoding="utf-8")
                partial.replace(workspace / FILE)
    except OSError as error:
        raise LabError(f"Cannot write to {workspace}: {error.strerror}. Make room.") from None
