"""Store a run's outputs in the course's notebook, and notice when they have gone stale."""

import hashlib
import json
import re
import sys
import tempfile
from datetime import date
from pathlib import Path
from typing import Any

import nbformat

from tritonlab import LabError, material
from tritonlab.course import views
from tritonlab.hardware import describe_hardware
from tritonlab.settings import cache_folder


def record(lesson: Path, executed: Path) -> None:
    notebook = nbformat.read(lesson, as_version=4)
    ran = [
        cell
        for cell in _code_cells(nbformat.read(executed, as_version=4))
        if "injected-parameters" not in cell.metadata.get("tags", [])
    ]
    for count, (cell, result) in enumerate(zip(_code_cells(notebook), ran, strict=True), start=1):
        cell.execution_count = count
        cell.outputs = _tidy(result.outputs, count)
        if path := _machine_path_in(cell.outputs):
            raise LabError(
                f"Cell [{count}] of {lesson.name} prints {path}, a path of this machine, so "
                "nothing was recorded. Make it print a path relative to the workspace."
            )
    notebook.metadata["tritonlab"] = {
        "recorded": str(date.today()),
        "hardware": describe_hardware(),
        "code_sha256": _code_digest(notebook),
    }
    nbformat.write(notebook, lesson)


def stale_parts(lesson: Path, root: Path = material.ROOT) -> list[str]:
    """What has changed since `lesson` was recorded: its code, or what it shows of a file."""
    notebook = nbformat.read(lesson, as_version=4)
    recorded_code = notebook.metadata.get("tritonlab", {}).get("code_sha256")
    stale = [] if recorded_code == _code_digest(notebook) else ["its code"]
    for cell in _code_cells(notebook):
        for output in cell.outputs:
            for note in _shown(output):
                try:
                    unchanged = views.source_note(root, note["path"], note["symbol"]) == note
                except LabError:
                    unchanged = False
                if not unchanged:
                    stale.append(note["path"])
    return stale


def _code_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _shown(output: Any) -> list[Any]:
    notes: list[Any] = output.get("metadata", {}).get("tritonlab", {}).get("shows", [])
    return notes


def _code_digest(notebook: Any) -> str:
    sources = [cell.source for cell in _code_cells(notebook)]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]


def _tidy(outputs: list[Any], count: int) -> list[Any]:
    kept: list[Any] = []
    for output in outputs:
        if "execution_count" in output:
            output.execution_count = count
        # A file that the lesson itself wrote has no original to be compared with.
        notes = _shown(output)
        notes[:] = [note for note in notes if (material.ROOT / note["path"]).exists()]
        if output.get("name") == "stderr":
            continue  # downloads and other one-time notices
        if output.get("name") == "stdout" and kept and kept[-1].get("name") == "stdout":
            kept[-1].text += output.text
        else:
            kept.append(output)
    for output in kept:
        if "text" in output:  # a progress bar, and the blanks that wipe it, each end in \r
            output.text = re.sub(r"[^\r\n]*\r(?!\n)", "", output.text)
    return [output for output in kept if output.get("text") != ""]


def _machine_path_in(outputs: list[Any]) -> str | None:
    # Pictures are left out: base64 can spell anything.
    texts = [
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    ]
    folders = [
        Path.home(),
        material.ROOT,
        cache_folder(),
        sys.prefix,
        tempfile.gettempdir(),
        "/tmp",
    ]
    pattern = "|".join(re.escape(f"{folder}/") for folder in folders)
    found = re.search(rf"({pattern})\S*", "\n".join(texts))
    return found[0] if found else None
