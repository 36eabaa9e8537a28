"""Make weights as recipes.toml says."""

import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePath

from tritonlab import LabError
from tritonlab.server import leash
from tritonlab.weights import hub


@dataclass(frozen=True)
class Recipe:
    names: list[str]
    doing: str
    run: list[str]
    files: list[str]
    path: str = ""

    def make(self, name: str, folder: Path) -> None:
        first, *rest = PurePath(name).parts
        model, ranks = "/".join(rest[:2]), "".join(rest[2:]).removesuffix("-gpu")
        # Thoroughly, since damage in the source would get a good checksum in what is made of it.
        source = hub.download(model, thorough=True) if model else ""
        doing = self.doing.format(model=model.partition("@")[0])
        print(f"{doing}, once...", file=sys.stderr)
        values = {"model": model, "source": source, "ranks": ranks, "folder": folder}
        run_apart(doing, *(word.format(type=first.split("-")[-1], **values) for word in self.run))


def find_recipe(name: str) -> Recipe | None:
    """The recipe for the cache's folder `name`, if it has one."""
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    for recipe in (Recipe(**fields) for fields in tomllib.loads(text)["recipe"]):
        if any(PurePath(f"/{name}").match(f"/{each}/{recipe.path}") for each in recipe.names):
            return None if ".." in PurePath(name).parts else recipe
    return None


def run_apart(doing: str, *module_and_arguments: str) -> None:
    """In a process of its own, which gives its memory back, and does not outlive this one."""
    leashed = leash.prefix()
    command = [*leashed, sys.executable, "-P", "-m", *module_and_arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if "tritonlab: " in done.stderr and done.returncode:  # one of our own errors
        raise LabError(done.stderr.rpartition("tritonlab: ")[2].strip())
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2] or "it was killed"
        raise LabError(f"{doing} failed: {last_line}. Check free memory and disk, and try again.")
