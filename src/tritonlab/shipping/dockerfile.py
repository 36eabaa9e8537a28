"""Run a Dockerfile's command with no Docker: the same flags and files, on the course's Triton."""

import contextlib
import io
import json
import os
import posixpath
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from dockerfile_parse import DockerfileParser

from tritonlab import LabError
from tritonlab.server import EmbeddedServer
from tritonlab.server.triton_flags import check_flags
from tritonlab.shipping.build_folder import CACHES
from tritonlab_tools import repository
from tritonlab_tools.files import read_text

_CACHES = shutil.ignore_patterns(*CACHES)


class Dockerfile:
    """The last stage of the one in `folder`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        text = read_text(self.folder / "Dockerfile", limit=100_000)
        self._parsed = DockerfileParser(fileobj=io.BytesIO(text.encode()))

    def last(self, instruction: str) -> str:
        return dict(self._lines()).get(instruction, "")

    def command(self) -> list[str]:
        with contextlib.suppress(ValueError, RecursionError):
            words = json.loads(self.last("CMD"))
            if isinstance(words, list) and words and all(isinstance(w, str) for w in words):
                return words
        raise LabError(
            'CMD is not a list in double quotes, such as ["tritonserver", "--flag=value"]. In any '
            "other form Docker gives it to a shell, which may not pass SIGTERM on to Triton."
        )

    def copy_into(self, root: Path) -> None:
        """Do each COPY from the build folder, with `root` as the image's /."""
        workdir = "/"
        for instruction, value in self._lines():
            words = [word.strip('[]",') for word in value.split() if not word.startswith("--")]
            if instruction == "WORKDIR":
                workdir = posixpath.join(workdir, value)
            elif instruction == "COPY" and "--from" not in value:
                if len(words) < 2:
                    raise LabError(f"COPY {value} needs a source and a target. Give both.")
                for source in words[:-1]:
                    self._copy(source, root, posixpath.join(workdir, words[-1]))

    def variables(self, root: Path) -> dict[str, str]:
        """Its ENV, with each path that COPY has filled turned into the one below `root`."""
        try:
            declared = self._parsed.envs
        except (ValueError, IndexError):
            raise LabError("An ENV or ARG line is not valid. Write it as NAME=value.") from None
        variables = {}
        for name in declared.keys() - {"HOME", "PATH", "LD_LIBRARY_PATH"}:  # these stay ours
            value = declared[name]
            copied = value.startswith("/") and _below(root, value).exists()
            variables[name] = str(_below(root, value)) if copied else value
        return variables

    def _copy(self, source: str, root: Path, target: str) -> None:
        original, copy = _below(self.folder, source), _below(root, target)
        try:
            if original.is_dir():
                shutil.copytree(original, copy, ignore=_CACHES, dirs_exist_ok=True)
            else:
                (copy if target.endswith("/") else copy.parent).mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy)
        except OSError as error:
            raise LabError(
                f"Cannot COPY {source} to {target}: {error.strerror or 'a file cannot be read'}. "
                f"Name a file or a folder in {self.folder}, with no wildcard."
            ) from None

    def _lines(self) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []
        for line in self._parsed.structure:
            if line["instruction"] == "FROM":
                lines = []
            lines.append((line["instruction"], line["value"]))
        return lines


@contextlib.contextmanager
def as_process(folder: str | Path) -> Iterator[EmbeddedServer]:
    """It has this Python's packages, so it cannot show that the image lacks one."""
    dockerfile = Dockerfile(folder)
    program, *words = command = dockerfile.command()
    if posixpath.basename(program) != "tritonserver":
        raise LabError(f"CMD starts with {program!r}. Make `tritonserver` alone its first word.")
    flags = _joined(words)
    inside, config_name = _take(flags, "--model-repository"), _take(flags, "--model-config-name")
    if inside is None:
        raise LabError("CMD has no --model-repository. Add it, with the models' path in the image.")
    check_flags(flags)
    with tempfile.TemporaryDirectory() as temporary:
        dockerfile.copy_into(root := Path(temporary))
        models = _below(root, posixpath.join(dockerfile.last("WORKDIR"), inside))
        if not models.is_dir():
            raise LabError(f"CMD names {inside}, but no COPY puts a folder there. Make them agree.")
        print("$", shlex.join(command))
        names = list(repository.find_models([models]))
        with patch.dict(os.environ, dockerfile.variables(root)):
            server = EmbeddedServer(models, models=names, config_name=config_name, options=flags)
        with server:
            yield server


def _below(root: Path, path: str) -> Path:
    """As in Docker, `..` cannot lead above the root."""
    return root / posixpath.normpath(f"/{path}").lstrip("/")


def _joined(words: list[str]) -> list[str]:
    """`--flag`, `value` as `--flag=value`."""
    flags: list[str] = []
    for word in words:
        if flags and re.fullmatch(r"--[\w-]+", flags[-1]) and not word.startswith("--"):
            flags[-1] += f"={word}"
        else:
            flags.append(word)
    return flags


def _take(flags: list[str], name: str) -> str | None:
    found = [flag for flag in flags if flag.startswith(f"{name}=")]
    flags[:] = [flag for flag in flags if flag not in found]
    return found[-1].partition("=")[2] if found else None
