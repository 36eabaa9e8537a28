"""Throwaway copies of models, for a lesson to change and break."""

import shutil
from pathlib import Path

from tritonlab.course import material, views
from tritonlab.errors import LabError
from tritonlab.server import repository


class Scratch:
    """A fresh copy of the course's own `model`, whatever the learner has done to theirs."""

    def __init__(self, workspace: Path, model: str) -> None:
        originals = [material.ROOT / "model_repository", material.ROOT / "practice"]
        self._original = repository.model_folder(originals, model)
        self._workspace = workspace
        self.name = f"scratch-{model}"
        self.folder = workspace / "scratch" / self.name
        shutil.rmtree(self.folder, ignore_errors=True)
        for file in material.files_in(self._original):
            copy = self.folder / file.relative_to(self._original)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())

    def edit(self, file: str, old: str, new: str) -> None:
        """Make `file` the original with this one change, and display the change."""
        original = self._original / file
        before = original.read_text(encoding="utf-8") if original.is_file() else ""
        if old not in before:
            raise LabError(f"The original {file} does not contain {old!r}. Copy the text exactly.")
        after = before.replace(old, new, 1)
        (self.folder / file).write_text(after, encoding="utf-8")
        note = views.source_note(material.ROOT, original.relative_to(material.ROOT))
        title = str((self.folder / file).relative_to(self._workspace))
        views.display_code(title, views.diff(before.rstrip(), after.rstrip()), "diff", [note])

    def __repr__(self) -> str:
        return f"{self.name} is in {self.folder.relative_to(self._workspace)}/"
