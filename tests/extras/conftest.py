"""The course's Triton, with a `vllm` backend that runs on a community CPU build of vLLM."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock
from helpers import ROOT, run

from tritonlab.server import EmbeddedServer, binaries
from tritonlab.settings import cache_folder
from tritonlab.weights import hub
from tritonlab.weights.environments import find_conda

HERE = Path(__file__).parent
FOLDER = ROOT / "engines/vllm/model_repository/vllm_model"
VARIABLES = {
    "HF_HUB_OFFLINE": "1",  # the course's download must be enough
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # these two keep vLLM's own sockets on loopback
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",  # GiB, in place of a share of all the memory
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture(scope="session", autouse=True)
def asked_for(pytestconfig):
    # Exactly this, since `-m "not slow"` selects these tests too.
    if pytestconfig.option.markexpr != "extras":
        pytest.skip("installs a community build of vLLM: run `.ci/run extras`")


@pytest.fixture(scope="session")
def vllm_environment(asked_for):
    """Built in place, not by `make_once`, since a conda environment cannot be moved."""
    folder = cache_folder() / "vllm-community-cpu"
    conda_lock, pip_lock = HERE / "vllm-conda.yml", HERE / "vllm-pip.txt"
    wanted = hashlib.sha256(conda_lock.read_bytes() + pip_lock.read_bytes()).hexdigest()
    stamp = folder / f".built-{wanted[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if stamp.exists():
            return folder
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        conda = find_conda() or give_up("needs micromamba, mamba or conda")
        shutil.rmtree(folder, ignore_errors=True)
        install = [folder / "bin/uv", "pip", "install", "--no-cache", "--no-deps"]
        for command in (
            [conda, "env", "create", "--yes", "--prefix", folder, "--file", conda_lock],
            [*install, "--python", folder / "bin/python", "--requirement", pip_lock],
        ):
            done = run(command)
            assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        stamp.touch()
    return folder


@pytest.fixture(scope="session")
def model_json():
    return json.loads((FOLDER / "1/model.json").read_bytes())


@pytest.fixture(scope="session")
def model_files(asked_for, model_json):
    return hub.download(f"{model_json['model']}@{model_json['revision']}")


@pytest.fixture(scope="session")
def server(vllm_environment, model_files, tmp_path_factory):
    backend = Path(os.environ.get("TRITONLAB_VLLM_BACKEND") or HERE / "stand_in_backend")
    make_run_folder = binaries.make_run_folder

    def with_vllm(repositories):
        folder = make_run_folder(repositories)
        (folder / "backends/vllm").symlink_to(backend.resolve())
        # The model gets that environment's Python in place of the course's, which may be 3.12.
        (folder / "python").rename(folder / "course-python")
        (folder / "python").symlink_to(vllm_environment)
        (folder / "python-libs").unlink()
        (folder / "python-libs").symlink_to(vllm_environment / "lib")
        stub = "pytriton/tritonserver/python_backend_stubs/3.11/triton_python_backend_stub"
        shutil.copy(binaries.in_wheel(stub), folder / "backends/python")
        return folder

    variables = VARIABLES | {"VLLM_CACHE_ROOT": str(tmp_path_factory.mktemp("vllm"))}
    with patch.object(binaries, "make_run_folder", with_vllm), patch.dict(os.environ, variables):
        started = EmbeddedServer(FOLDER.parent, models=[FOLDER.name], timeout=600)
    with started:
        yield started


@pytest.fixture(scope="session")
def model(server):
    return server.endpoint(FOLDER.name)
