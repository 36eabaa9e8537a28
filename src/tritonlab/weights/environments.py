"""Build a conda-pack archive for a model's EXECUTION_ENV_PATH."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tritonlab import LabError
from tritonlab.server.binaries import PYTHON_VERSION
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import find_damage, make_once

ARCHIVE = "env.tar.gz"
LESSON_PACKAGES = ("numpy=1.26", "emoji=2.15")  # what lesson 02 packs, for `fetch` to do ahead


def find_conda() -> str | None:
    names = ["micromamba", "mamba", "conda", os.getenv("MAMBA_EXE"), os.getenv("CONDA_EXE")]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


def folder_name(*packages: str, python: str = PYTHON_VERSION) -> str:
    specs = " ".join([f"python={python}", *packages])
    return "environment-" + hashlib.sha256(specs.encode()).hexdigest()[:12]


def pack_environment(*packages: str, python: str = PYTHON_VERSION) -> Path | None:
    """Pack Python and these conda-forge packages, once, and return the archive.

    Prints the commands. Where there is no conda, says so and returns None.
    """
    for package in packages:
        if not package[:1].isalnum():
            raise LabError(f"{package!r} is not a package. Write NAME or NAME=VERSION.")
    specs = [f"python={python}", *packages]
    name = folder_name(*packages, python=python)
    conda = find_conda()
    channel = ["--override-channels", "-c", "conda-forge"]
    commands = [
        [conda or "micromamba", "create", "-y", "-p", "./env", *channel, *specs],
        [str(Path(sys.executable).with_name("conda-pack")), "-p", "./env", "-o", ARCHIVE],
    ]
    for program, *arguments in commands:
        print("$", Path(program).name, shlex.join(arguments))

    def make(folder: Path) -> None:
        print("Running these, once. It takes about a minute...", file=sys.stderr)
        env = {**os.environ, "PYTHONNOUSERSITE": "True"}
        for command in commands:
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            if done.returncode:
                raise LabError(
                    f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr)[-1500:]}\n"
                    "Check the network and the package names, then try again."
                )
        shutil.rmtree(folder / "env")
        (folder / ARCHIVE).chmod(0o644)  # conda-pack hides it from a shared cache's other users

    if not conda and (damage := find_damage(cache_folder() / name, [ARCHIVE], thorough=True)):
        if (cache_folder() / name).exists():
            print(f"{damage}.", file=sys.stderr)
        print("Skipped: packing needs micromamba, mamba or conda, and this machine has none.")
        return None
    return make_once(name, make, [ARCHIVE], thorough=True) / ARCHIVE
