"""EXECUTION_ENV_PATH with real conda-pack archives."""

import shutil
from pathlib import Path

import pytest
from helpers import CONFIG, Footprint, ask, eventually, write_model

from tritonlab.course import pack_environment
from tritonlab.server import EmbeddedServer, LoadError
from tritonlab.server.binaries import PYTHON_VERSION
from tritonlab.weights.environments import LESSON_PACKAGES, find_conda

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_conda(), reason="needs conda")]

OWN_ENVIRONMENT = """parameters {
  key: "EXECUTION_ENV_PATH"
  value: { string_value: "$$TRITON_MODEL_DIRECTORY/env.tar.gz" }
}"""


def write_emoji_model(repository, archive):
    answer = "emoji.demojize(text) if text else sys.prefix"
    config = CONFIG + OWN_ENVIRONMENT * bool(archive)
    folder = write_model(repository, answer=answer, top="import emoji", config=config)
    if archive:
        shutil.copy(archive, folder / "env.tar.gz")


def test_a_packed_environment_gives_a_model_a_package_that_the_server_lacks(tmp_path):
    repository = tmp_path / "mes modèles"
    write_emoji_model(repository, None)
    with EmbeddedServer(repository) as server:
        with pytest.raises(LoadError, match="No module named 'emoji'"):
            server.load("echo")
        write_emoji_model(repository, pack_environment(*LESSON_PACKAGES))
        echo = server.load("echo")
        assert ask(echo, "🍕") == ":pizza:"

        # A server that cannot exit in time must not leave the unpacked copy behind.
        unpacked = Path(ask(echo, ""))
        assert (unpacked / "conda-meta").is_dir()
        Footprint(server.command[0]).triton().suspend()
    assert eventually(lambda: not unpacked.exists())


def test_an_archive_of_another_python_version_is_overlooked(tmp_path):
    other = "3.11" if PYTHON_VERSION == "3.12" else "3.12"
    write_emoji_model(tmp_path, pack_environment(*LESSON_PACKAGES, python=other))
    with pytest.raises(LoadError, match="No module named 'emoji'"):
        EmbeddedServer(tmp_path, models=["echo"])
