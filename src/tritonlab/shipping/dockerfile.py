"""Run a Dockerfile's command with no Docker: the same flags and files, on the course's Triton."""

import contextlib
import io
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from unittest.mock import patch

from dockerfile_parse import DockerfileParser

from tritonlab import LabError
from tritonlab.server import EmbeddedServer
from tritonlab.server.triton_flags import check_flags
from tritonlab_tools import repository
from tritonlab_tools.files import read_text


class Dockerfile:
    """The last stage of the one in `folder`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        text = read_text(self.folder / "Dockerfile", limit=100_000)
        self._parsed = DockerfileParser(fileobj=io.BytesIO(text.encode()))

    def last(self, instruction: str) -> str:
        return ["", *self._all(instruction)][-1]

    def command(self) -> list[str]:
        with contextlib.suppress(ValueError, RecursionError):
            words = json.loads(self.last("CMD"))
            if isinstance(words, list) and words and all(isinstance(w, str) for w in words):
                return words
        raise LabError(
            'CMD is not a list in double quotes, such as ["tritonserver", "--flag=value"]. In any '
            "other form Docker gives it to a shell, which may not pass SIGTERM on to Triton."
        )

    def outside(self, inside: str) -> Path | None:
        """The folder that a COPY puts at this path of the image."""
        path = PurePosixPath("/", inside)
        for line in reversed(self._all("COPY")):
            *sources, target = [word for word in line.split() if not word.startswith("--")] or [""]
            if len(sources) == 1 and path.is_relative_to(start := PurePosixPath("/", target)):
                found = self.folder / sources[0].lstrip("/") / path.relative_to(start)
                if os.path.isdir(found):  # noqa: PTH112 (pathlib raises for a name that is too long)
                    return found
        return None

    def variables(self) -> dict[str, str]:
        """Its ENV, with each path that COPY fills turned into the one on this machine."""
        try:
            declared = self._parsed.envs
        except (ValueError, IndexError):
            raise LabError("An ENV or ARG line is not valid. Write it as NAME=value.") from None
        variables = {}
        for name in declared.keys() - {"HOME", "PATH", "LD_LIBRARY_PATH"}:  # these stay ours
            copied = declared[name].startswith("/") and self.outside(declared[name])
            variables[name] = str(copied.resolve()) if copied else declared[name]
        return variables

    def _all(self, instruction: str) -> list[str]:
        values: list[str] = []
        for line in self._parsed.structure:
            if line["instruction"] == "FROM":
                values = []
            if line["instruction"] == instruction:
                values.append(line["value"])
        return values


@contextlib.contextmanager
def as_process(folder: str | Path) -> Iterator[EmbeddedServer]:
    """It has this Python's packages, so it cannot show that the image lacks one."""
    dockerfile = Dockerfile(folder)
    program, *words = command = dockerfile.command()
    if PurePosixPath(program).name != "tritonserver":
        raise LabError(f"CMD starts with {program!r}. Make `tritonserver` alone its first word.")
    flags = _joined(words)
    inside, config_name = _take(flags, "--model-repository"), _take(flags, "--model-config-name")
    if inside is None:
        raise LabError("CMD has no --model-repository. Add it, with the models' path in the image.")
    if not (models := dockerfile.outside(inside)):
        raise LabError(f"CMD names {inside}, but no COPY puts a folder there. Make the two agree.")
    check_flags(flags)
    print("$", shlex.join(command))
    names = list(repository.find_models([models]))
    with patch.dict(os.environ, dockerfile.variables()):
        server = EmbeddedServer(models, models=names, config_name=config_name, options=flags)
    with server:
        yield server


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
