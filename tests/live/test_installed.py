"""The package, installed outside the checkout."""

import site
import sys

import pytest
import requests
from helpers import ROOT, run
from jupyter_helpers import jupyterlab

from tritonlab.server.binaries import PYTHON_VERSION

pytestmark = pytest.mark.slow


def succeed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_course_travels_in_the_package(tmp_path, source, cpu_weights):
    if source == "wheel":
        succeed(run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT]))
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"

    # A new environment that borrows this one's dependencies, but not its editable tritonlab.
    home = tmp_path / "Zoë's home"
    venv, base = home / "venv", home / "python"  # the models must cope with these paths too
    home.mkdir()
    base.symlink_to(sys.base_prefix)
    succeed(run([base / f"bin/python{PYTHON_VERSION}", "-m", "venv", venv]))
    succeed(run([venv / "bin/python", "-m", "pip", "install", "--no-deps", package]))
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed").symlink_to(site.getsitepackages()[0])
    (packages / "borrowed.pth").write_text("borrowed")
    (venv / "share").symlink_to(f"{sys.prefix}/share")
    assert (packages / "triton_python_backend_utils-stubs/__init__.pyi").exists()

    program = venv / "bin/tritonlab"
    where = succeed(
        run([venv / "bin/python", "-c", "import tritonlab; print(tritonlab)"], cwd=home)
    )
    assert str(venv) in where
    assert "Lesson 01 ran" in succeed(run([program, "run", "01", "--solutions"], cwd=home))
    with jupyterlab([program, "start"], home / "workspace") as (url, token):
        listing = requests.get(f"{url}/api/contents/notebooks", params={"token": token}).json()
    assert "01_minimal_python_backend.ipynb" in [entry["name"] for entry in listing["content"]]
