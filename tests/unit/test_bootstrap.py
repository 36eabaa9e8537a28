"""The `lab` script's decisions, with stand-ins for conda and pip. CI runs the real ones."""

import shutil
import subprocess

import pytest
from helpers import ROOT

TOOLS = "bash basename cat cp dirname flock getconf head mkdir readlink rm sed sha256sum sort uname"

CONDA = """
echo conda >>"$CALLS"
mkdir -p "$5/bin" "$5/conda-meta" && cp "$(dirname "$0")/../python" "$5/bin/python"
[ "$FAIL" != conda ]
"""
PYTHON = """
echo "$3" >>"$CALLS"
if [ "$3" = pip ]; then
  echo "wheels only: $PIP_ONLY_BINARY"
  mkdir -p .venv/lib/python3.11/site-packages
  echo "$PWD/src" >.venv/lib/python3.11/site-packages/_tritonlab.pth
fi
[ "$FAIL" != "$3" ] && printf '[%s]' "$@"
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.checkout = folder, folder / "Zoë's course"
        self.checkout.mkdir()
        for name in ("lab", "pyproject.toml"):
            shutil.copy(ROOT / name, self.checkout)
        shutil.copytree(ROOT / "locks", self.checkout / "locks")
        (folder / "bin").mkdir()
        for tool in TOOLS.split():
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.install("bin/micromamba", CONDA)
        self.install("python", PYTHON)

    def install(self, name, script):
        path = self.folder / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)

    def lab(self, *arguments, fail=""):
        """Runs the script, and returns the programs that it called."""
        calls = self.folder / "calls"
        calls.write_text("")
        environment = {"PATH": str(self.folder / "bin"), "CALLS": str(calls), "FAIL": fail}
        self.done = subprocess.run(
            [self.checkout / "lab", *arguments], env=environment, capture_output=True, text=True
        )
        return calls.read_text().split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("conda", ["micromamba", "mamba", "conda"])
def test_sets_up_once_and_passes_arguments_on(machine, conda):
    (machine.folder / "bin/micromamba").rename(machine.folder / "bin" / conda)
    assert machine.lab() == ["conda", "pip", "tritonlab"]
    assert machine.lab("serve", "my models") == ["tritonlab"]
    assert machine.done.stdout.endswith("[serve][my models]")


@pytest.mark.parametrize(("step", "redone"), [("conda", ["conda", "pip"]), ("pip", ["pip"])])
def test_resumes_at_the_step_that_failed(machine, step, redone):
    assert machine.lab(fail=step)[-1] == step
    assert machine.done.returncode == 1
    assert "Run ./lab again to resume" in machine.done.stderr
    assert machine.lab() == [*redone, "tritonlab"]


@pytest.mark.parametrize(
    ("file", "redone"),
    [
        ("locks/conda.yml", ["conda", "pip"]),
        ("locks/pip.txt", ["pip"]),
        ("pyproject.toml", ["pip"]),
    ],
)
def test_notices_a_changed_dependency_list(machine, file, redone):
    machine.lab()
    with (machine.checkout / file).open("a") as changed:
        changed.write("# changed\n")
    assert machine.lab() == [*redone, "tritonlab"]


def test_with_conda_pip_may_compile_nothing(machine):
    machine.lab()
    assert "wheels only: :all:" in machine.done.stderr


def test_python_finds_the_checkout_by_an_ascii_path(machine):
    machine.lab()
    (pth,) = machine.checkout.rglob("*.pth")
    folders = [(pth.parent / line).resolve() for line in pth.read_text("ascii").splitlines()]
    assert folders == [machine.checkout / "src", machine.checkout / "tools/src"]


def test_rebuilds_after_a_move(machine):
    machine.lab()
    machine.checkout = machine.checkout.rename(machine.folder / "moved")
    assert machine.lab() == ["conda", "pip", "tritonlab"]


def test_leaves_someone_elses_venv_alone(machine):
    (machine.checkout / ".venv").mkdir()
    assert machine.lab() == []
    assert "Move it away" in machine.done.stderr


@pytest.mark.parametrize(
    ("tool", "script", "advice"),
    [
        ("uname", "echo Darwin arm64", "does not run on Darwin arm64"),
        ("uname", "[ $1 = -r ] && echo 4.4.0-Microsoft || echo Linux x86_64", "wsl --set-version"),
        ("getconf", "echo glibc 2.31", "glibc 2.31 is too old"),
        ("getconf", "exit 1", "no glibc"),
    ],
)
def test_an_unsupported_machine_is_told_what_to_do(machine, tool, script, advice):
    machine.install(f"bin/{tool}", script)
    assert machine.lab() == []
    assert advice in machine.done.stderr


def test_without_conda_checks_for_python_and_a_compiler_first(machine):
    (machine.folder / "bin/micromamba").unlink()
    machine.lab()
    assert "found no Python 3.11 or 3.12" in machine.done.stderr
    assert "resume" not in machine.done.stderr
    machine.install("bin/python3", "exit 0")
    machine.lab()
    assert "needs a C++ compiler" in machine.done.stderr
    assert not (machine.checkout / ".venv").exists()


@pytest.mark.parametrize(
    "command",
    [
        [
            "shellcheck",
            "lab",
            ".ci/run",
            ".ci/one-node",
            "docker/guarded",
            "docker/own-volumes",
            "docker/stand-in-bases",
            "locks/refresh",
            "engines/fastertransformer/convert-gptj",
        ],
        ["actionlint"],
    ],
)
def test_scripts_and_workflows_pass_their_linters(command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} comes with the conda environment")
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
