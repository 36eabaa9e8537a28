"""Throwaway copies of models, for a lesson to change and break."""

import os
import re
import shutil
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from tritonlab import LabError, material
from tritonlab.course import views
from tritonlab_tools import repository


def copy_original(workspace: Path, folder: str) -> Path:
    known = ("repairs", *material.REPOSITORIES)
    if folder not in known:
        raise LabError(repository.not_found("folder", folder, known))
    copy = workspace / "originals" / folder
    shutil.rmtree(copy, ignore_errors=True)
    for file in material.files_in(material.ROOT / folder):
        target = copy / file.relative_to(material.ROOT / folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.read_bytes())
    return Path(os.path.relpath(copy))


class Scratch:
    """A fresh copy of the course's own `model`, whatever the learner has done to theirs."""

    def __init__(
        self, workspace: Path, model: str, config_name: str | None = None, name: str | None = None
    ) -> None:
        if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", str(name)):
            raise LabError(
                f"A copy cannot be called {name!r}. Use up to 100 of A-Z, a-z, 0-9, - and _."
            )
        originals = [material.ROOT / name for name in material.REPOSITORIES]
        self._original = repository.model_folder(originals, model)
        self._workspace = workspace
        self.name = f"scratch-{model if name is None else name}"
        self.folder = workspace / "scratch" / self.name
        shutil.rmtree(self.folder, ignore_errors=True)
        self._files = {
            str(file.relative_to(self._original)): file
            for file in material.files_in(self._original)
        }
        if config_name is not None:
            repository.require_config_name([self._original], config_name)
            self._files = {n: f for n, f in self._files.items() if not n.startswith("configs/")}
            self._files["config.pbtxt"] = repository.config_path(self._original, config_name)
        for path, file in self._files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(file.read_bytes())

    def edit(self, file: str, old: str, new: str) -> None:
        """Make `file` the original with this one change, and display the change."""
        original = self._files.get(file, self._original / file)
        before = original.read_text(encoding="utf-8") if original.is_file() else ""
        if old not in before:
            raise LabError(f"The original {file} does not contain {old!r}. Copy the text exactly.")
        after = before.replace(old, new, 1)
        (self.folder / file).write_text(after, encoding="utf-8")
        note = views.source_note(material.ROOT, original.relative_to(material.ROOT))
        title = str((self.folder / file).relative_to(self._workspace))
        views.display_code(title, views.diff(before.rstrip(), after.rstrip()), "diff", [note])

    def configure(self, fields: str = "", **parameters: object) -> None:
        """Make config.pbtxt the original, but with these whole fields and these parameters."""
        config, changes = ModelConfig(), ModelConfig()
        text_format.Parse(self._files["config.pbtxt"].read_text(encoding="utf-8"), config)
        try:
            text_format.Parse(fields, changes)
        except text_format.ParseError as error:
            raise LabError(
                f"Cannot read those fields: {error}. Write them as in a config."
            ) from None
        for field, _ in changes.ListFields():
            config.ClearField(field.name)
        text_format.Merge(fields, config)  # from the text: `changes` has forgotten any zeros
        for key, value in parameters.items():
            config.parameters[key].string_value = str(value)
        (self.folder / "config.pbtxt").write_text(text_format.MessageToString(config), "utf-8")

    def __repr__(self) -> str:
        return f"{self.name} is in {self.folder.relative_to(self._workspace)}/"
