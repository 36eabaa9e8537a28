"""The learner's own copy of the course. Their edits are never overwritten."""

import hashlib
import json
import os
import re
import sys
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError, material, stored
from tritonlab_tools.files import write_file

FORMAT = 1
LOCK = ".tritonlab.lock"
MANIFEST = ".tritonlab.json"  # the SHA-256 of each file as we delivered it
UPDATES = "course-updates"
_KEPT_BY_RESTORE = re.compile(r"\.mine-\d+(\.ipynb)?$")
_FOLDERS = (
    "notebooks",
    "model_repository",
    "engines",
    "practice",
    "repairs",
    "configs/bench",
    "data",
    "deploy",
    "docs",
)
_FILES = (
    "configs/tensorrt_llm.toml",
    "configs/alerts.yml",
    "configs/alerts_test.yml",
    "configs/prometheus.yml",
)
_LAB = b'#!/bin/sh\n# So that ./lab works in your workspace too.\nexec tritonlab "$@"\n'
_LEFT_OUT = ("notebooks/exercises/", "notebooks/conftest.py", "docs/make_", material.START_PAGE)


def find_workspace(chosen: str | Path | None = None) -> Path:
    if chosen := chosen or os.environ.get("TRITONLAB_WORKSPACE"):
        return Path(chosen).expanduser().resolve()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / MANIFEST).is_file():
            return folder
    if material.IN_CHECKOUT:
        return material.ROOT / "workspace"
    return Path.home() / "tritonlab-workspace"


def open_workspace(chosen: str | Path | None = None) -> Path:
    """Create the workspace, or bring it up to date with the course."""
    workspace = find_workspace(chosen)
    if workspace == material.ROOT:
        raise LabError(f"{workspace} is the course itself. Choose another folder as the workspace.")
    try:
        workspace.mkdir(parents=True, exist_ok=True)
        course = course_files()
        # If it is up to date, not even a lock is written, so that it opens on a full disk.
        if _plan_update(workspace, course) != ({}, _read_manifest(workspace)):
            with FileLock(workspace / LOCK):
                _update(workspace, course)
    except OSError as error:
        raise LabError(
            f"Cannot use {error.filename or workspace} for the workspace: {error.strerror}. "
            "Make room, or set TRITONLAB_WORKSPACE to a folder that you can write to."
        ) from None
    return workspace


def files_at(workspace: Path, name: str) -> dict[str, bytes]:
    """The learner's files at `name`, a file or a folder, without what `restore` kept there."""
    path = workspace / name
    return {
        str(file.relative_to(workspace)): file.read_bytes()
        for file in ([path] if path.is_file() else material.files_in(path))
        if not _KEPT_BY_RESTORE.search(file.name)
    }


def is_untouched(workspace: Path, name: str) -> bool:
    """Whether everything at `name` is as it was delivered."""
    present = {file: _digest(content) for file, content in files_at(workspace, name).items()}
    delivered = _read_manifest(workspace).items()
    return present == {
        file: digest for file, digest in delivered if Path(file).is_relative_to(name)
    }


def deliver(path: Path, content: bytes) -> None:
    # Whole: half a file would look like the learner's edit.
    write_file(path, content, 0o777 if content == _LAB else 0o666)


def _update(workspace: Path, course: dict[str, bytes]) -> None:
    files, delivered = _plan_update(workspace, course)
    for path, name in files.items():
        deliver(path, course[name])
        if path != workspace / name:
            print(f"Kept your {name}. The course's version is {path}", file=sys.stderr)
    stored.save(workspace / MANIFEST, FORMAT, {"files": delivered})


def _plan_update(
    workspace: Path, course: dict[str, bytes]
) -> tuple[dict[Path, str], dict[str, str]]:
    """Where to write which of the course's files, and the manifest's entries after that."""
    files, delivered = {}, _read_manifest(workspace)
    cases = list(workspace.glob("repairs/*/"))
    for name, content in course.items():
        target, new = workspace / name, _digest(content)
        current = _digest(target.read_bytes()) if target.is_file() else None
        if current is None and name in delivered and any(map(target.is_relative_to, cases)):
            continue  # in lesson 14, renaming or removing a file can be the repair
        if current is None and _is_blocked(target):
            continue  # something else of the learner's is there: `restore` moves it aside
        if current != new and current in (None, delivered.get(name)):
            files[target] = name
        elif current != new and delivered.get(name) != new:
            # Both sides changed it. Named by content, so nothing in there is overwritten either.
            update = workspace / UPDATES / new[:8] / name
            if not update.exists():
                files[update] = name
        delivered[name] = new
    return files, delivered


def _is_blocked(file: Path) -> bool:
    return file.is_dir() or any(parent.is_file() for parent in file.parents)


def course_files() -> dict[str, bytes]:
    files = {"lab": _LAB}
    for entry in (material.ROOT / name for name in (*_FOLDERS, *_FILES)):
        for path in [entry] if entry.is_file() else material.files_in(entry):
            name = str(path.relative_to(material.ROOT))
            if not name.startswith(_LEFT_OUT):
                files[name] = (
                    _without_outputs(path) if path.suffix == ".ipynb" else path.read_bytes()
                )
    return files


def _without_outputs(path: Path) -> bytes:
    # Not with nbformat, whose import would add seconds to every command and every kernel.
    notebook = json.loads(path.read_bytes())
    notebook["metadata"].pop("tritonlab", None)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return f"{json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)}\n".encode()


def _read_manifest(workspace: Path) -> dict[str, str]:
    try:
        files = stored.load(workspace / MANIFEST, FORMAT, advice="").get("files")
    except stored.Damaged:
        return {}  # then every file that differs counts as edited, so nothing is lost
    return files if isinstance(files, dict) else {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
