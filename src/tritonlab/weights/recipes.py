"""Make weights as recipes.toml says."""

import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path, PurePath

from tritonlab import LabError
from tritonlab.weights import hub


@dataclass(frozen=True)
class Recipe:
    doing: str
    run: list[str]
    files: list[str]
    path: str = ""

    def make(self, name: str, folder: Path) -> None:
        parts = PurePath(name).parts[1:]
        model, ranks = "/".join(parts[:2]), "".join(parts[2:]).removesuffix("-gpu")
        source = hub.download(model) if model else ""  # here, where its progress can be seen
        doing = self.doing.format(model=model.partition("@")[0])
        print(f"{doing}, once...", file=sys.stderr)
        values = {"model": model, "source": source, "ranks": ranks, "folder": folder}
        run_apart(doing, *(word.format(**values) for word in self.run))


def find_recipe(name: str) -> Recipe | None:
    """The recipe for the cache's folder `name`, if it has one."""
    recipes = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    first, *rest = PurePath(name).parts or [""]
    if first not in recipes or ".." in rest:
        return None
    recipe = Recipe(**recipes[first])
    return recipe if len(rest) == len(PurePath(recipe.path).parts) else None


def run_apart(doing: str, *module_and_arguments: str) -> None:
    """In a process of its own, which gives its memory back."""
    command = [sys.executable, "-P", "-m", *module_and_arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if "tritonlab: " in done.stderr and done.returncode:  # one of our own errors
        raise LabError(done.stderr.rpartition("tritonlab: ")[2].strip())
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2] or "it was killed"
        raise LabError(f"{doing} failed: {last_line}. Check free memory and disk, and try again.")
