"""Put back the course's copy of a file or a folder, and keep the learner's."""

import difflib
import itertools
import os
from pathlib import Path

from tritonlab import LabError
from tritonlab.course.workspace import course_files, deliver, files_at, open_workspace

REPLACED = "replaced"


def restore(workspace: Path, path: str | Path) -> str:
    """Returns what was done."""
    course = course_files()
    name = _course_name(workspace, path, course)
    originals = {file: course[file] for file in course if Path(file).is_relative_to(name)}
    if files_at(workspace, name) == originals:
        return f"{name} is already as the course has it."
    report = f"Restored {name}."
    if os.path.lexists(workspace / name):
        # Beside the original, a folder would be one more model or version to Triton.
        kept = _move_aside(
            workspace / name, workspace / ("" if name in course else REPLACED) / name
        )
        report += f" Yours is now {kept.relative_to(workspace)}."
    for file, content in originals.items():
        deliver(workspace / file, content)
    open_workspace(workspace)  # notes them as delivered
    return f"{report}\nIf a restored file is open in JupyterLab: File > Reload from Disk."


def _course_name(workspace: Path, path: str | Path, course: dict[str, bytes]) -> str:
    known = {str(part) for file in course for part in [file, *Path(file).parents[:-1]]}
    for name in (os.path.normpath(path), os.path.relpath(Path.cwd() / path, workspace)):
        if name in known:
            return name
    inner = sorted(name for name in known if "/" in name)  # a whole top folder is too much
    guess = [name for name in inner if Path(name).name == str(path)]
    guess += [*difflib.get_close_matches(str(path), inner, n=1), "practice/shout"]
    raise LabError(
        f"The course has no file or folder {str(path)!r}. Give its path in the workspace, "
        f"such as {guess[0]}."
    )


def _move_aside(path: Path, place: Path) -> Path:
    ending = ".ipynb" if path.suffix == ".ipynb" else ""  # so that it still opens as a notebook
    names = (f"{place.name.removesuffix(ending)}.mine-{n}{ending}" for n in itertools.count(1))
    kept = next(each for each in map(place.with_name, names) if not os.path.lexists(each))
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        return path.rename(kept)
    except OSError as error:
        raise LabError(f"Cannot move {path} aside: {error.strerror}. Move it yourself.") from None
