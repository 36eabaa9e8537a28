"""The learner's own copy of the course. Their edits are never overwritten."""

import hashlib
import json
import os
import sys
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError, material

FORMAT = 1
MANIFEST = ".tritonlab.json"  # the SHA-256 of each file as we delivered it
UPDATES = "course-updates"
_FOLDERS = (
    "notebooks",
    "model_repository",
    "engines",
    "practice",
    "repairs",
    "configs/bench",
    "data",
    "docs",
)
_FILES = ("configs/tensorrt_llm.toml", "configs/alerts.yml", "configs/alerts_test.yml")
_LEFT_OUT = ("notebooks/exercises/", "notebooks/conftest.py", "docs/make_")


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
        with FileLock(workspace / ".tritonlab.lock"):
            _update(workspace)
    except OSError as error:
        raise LabError(
            f"Cannot use {error.filename or workspace} for the workspace: {error.strerror}. "
            "Set TRITONLAB_WORKSPACE to a folder that you can write to."
        ) from None
    return workspace


def is_untouched(workspace: Path, name: str) -> bool:
    """Whether everything at `name`, a file or a folder, is as it was delivered."""
    path = workspace / name
    present = {
        str(file.relative_to(workspace)): _digest(file.read_bytes())
        for file in ([path] if path.is_file() else material.files_in(path))
    }
    delivered = _read_manifest(workspace).items()
    return present == {
        file: digest for file, digest in delivered if Path(file).is_relative_to(name)
    }


def _update(workspace: Path) -> None:
    delivered = _read_manifest(workspace)
    cases = list(workspace.glob("repairs/*/"))
    for name, content in _course_files().items():
        target, new = workspace / name, _digest(content)
        current = _digest(target.read_bytes()) if target.exists() else None
        if current is None and name in delivered and any(map(target.is_relative_to, cases)):
            continue  # in lesson 14, renaming or removing a file can be the repair
        if current != new and current in (None, delivered.get(name)):
            _write(target, content)
        elif current != new and delivered.get(name) != new:
            # Both sides changed it. Named by content, so nothing in there is overwritten either.
            update = workspace / UPDATES / new[:8] / name
            if not update.exists():
                _write(update, content)
            print(f"Kept your {name}. The course's version is {update}", file=sys.stderr)
        delivered[name] = new
    manifest = {"format": FORMAT, "files": delivered}
    _write(workspace / MANIFEST, json.dumps(manifest, indent=1).encode())


def _course_files() -> dict[str, bytes]:
    files = {}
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
        manifest = json.loads((workspace / MANIFEST).read_bytes())
        newer, files = manifest["format"] > FORMAT, manifest.get("files")
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return {}  # then every file that differs counts as edited, so nothing is lost
    if newer:
        raise LabError(
            f"{workspace} was made by a newer tritonlab. Update tritonlab, "
            "or set TRITONLAB_WORKSPACE to another folder."
        )
    return files if isinstance(files, dict) else {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    # Through a rename: half a file would look like the learner's edit for ever.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
