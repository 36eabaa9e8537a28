"""Execute a lesson with papermill, in a fresh workspace."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import nbformat
import papermill
import psutil

from tritonlab import LabError, material
from tritonlab.course import verdicts
from tritonlab.course.exercises import CellExercise, folder_of, load_exercises
from tritonlab.course.workspace import open_workspace
from tritonlab.settings import cache_folder
from tritonlab.weights.tracks import Track

CELL_TIMEOUT_SECONDS = 900


def run_lesson(number: str, track: Track, *, solutions: bool, quick: bool) -> Path:
    """Run the course's own notebook, untouched or with the answers. Returns the executed copy."""
    name = material.lessons()[number].name
    executed = cache_folder() / "runs" / name
    executed.parent.mkdir(parents=True, exist_ok=True)
    environment = {
        "TRITONLAB_EXPECT": verdicts.PASSED if solutions else verdicts.NOT_ATTEMPTED,
        "JUPYTER_PREFER_ENV_PATH": "1",  # this Python's kernel, not one in the user's home
    }
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, environment):
        workspace = open_workspace(folder)
        notebook = workspace / "notebooks" / name
        if solutions:
            _fill_in_answers(number, workspace, notebook)
        try:
            papermill.execute_notebook(
                notebook,
                executed,
                parameters={"TRACK": track.name, "QUICK": quick, "WORKSPACE": str(workspace)},
                cwd=notebook.parent,
                progress_bar={"desc": f"Lesson {number}", "disable": None},
                execution_timeout=CELL_TIMEOUT_SECONDS,
                extra_arguments=["--IPKernelApp.log_level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            raise LabError(
                f"Lesson {number} failed in cell [{error.exec_count}] with {error.ename}: "
                f"{error.evalue}\nOpen {executed} to see it in place."
            ) from None
        except (TimeoutError, RuntimeError) as error:  # a cell hung, or the kernel died
            raise LabError(
                f"Lesson {number} stopped: {error}\nOpen {executed} to see where."
            ) from None
        finally:
            _await_servers(workspace)
    return executed


def _await_servers(workspace: Path) -> None:
    """The kernel's Tritons take a few seconds more to end. They all run in its workspace."""
    running = psutil.process_iter(["cwd"])
    left = [each for each in running if Path(each.info["cwd"] or "/").is_relative_to(workspace)]
    psutil.wait_procs(left, timeout=30)


def _fill_in_answers(number: str, workspace: Path, path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    for name, exercise in load_exercises(number).items():
        if isinstance(exercise, CellExercise):
            (cell,) = (
                c for c in notebook.cells if f"exercise:{name}" in c.metadata.get("tags", [])
            )
            cell.source = exercise.answer
        else:
            for edit in exercise.answer:
                edit.apply(workspace / folder_of(name, exercise))
    nbformat.write(notebook, path)
