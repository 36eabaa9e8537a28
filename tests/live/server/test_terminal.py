"""`tritonserver`, as the course's terminals have it."""

import contextlib
import os
import signal
import subprocess
from unittest.mock import patch

import psutil
import pytest
from helpers import Footprint, ask, eventually, run, write_model

from tritonlab.server import Endpoint, binaries, network


@pytest.fixture(autouse=True)
def on_path():
    with patch.dict(os.environ):
        binaries.put_tritonserver_on_path()
        yield


@contextlib.contextmanager
def serving(folder, *before, flags=("--model-repository=models",)):
    write_model(folder / "models")
    port = network.free_http_port()
    ports = [f"--{use}-port={port + n}" for n, use in enumerate(["http", "grpc", "metrics"])]
    command = [*before, "tritonserver", *flags, *ports]
    with subprocess.Popen(command, cwd=folder) as started:
        try:
            assert eventually(lambda: not network.is_free(port + 2), 120)
            family = psutil.Process(started.pid).children(recursive=True)
            (triton,) = (each for each in family if each.name() == "tritonserver")
            yield started, triton, Endpoint("echo", f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}")
        finally:
            started.terminate()


def test_it_serves_on_loopback_and_ctrl_c_leaves_nothing(tmp_path):
    with serving(tmp_path) as (started, triton, model):
        assert ask(model, "día") == "día"
        listening = [each for each in triton.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip.removeprefix("::ffff:") for each in listening] == ["127.0.0.1"] * 3
        footprint = Footprint(triton.cmdline()[0])
        started.send_signal(signal.SIGINT)
        started.wait()
        footprint.assert_gone()


@pytest.mark.parametrize(
    "flags",
    [["--model-repository=models"], ["--model-repository", "{}/models"], ["--model-store=models"]],
)
def test_it_serves_from_a_folder_with_a_space_and_an_accent(flags, tmp_path):
    folder = tmp_path / "José's course"
    with serving(folder, flags=[flag.format(folder) for flag in flags]) as (_, triton, model):
        assert ask(model, "día") == "día"
        footprint = Footprint(triton.cmdline()[0])
    footprint.assert_gone()
    assert (folder / "models/echo/1/model.py").exists()


def test_it_ends_with_what_started_it(tmp_path):
    with serving(tmp_path, "sh", "-c", '"$@"; true', "sh") as (shell, triton, _):
        footprint = Footprint(triton.cmdline()[0])
        shell.kill()
        footprint.assert_gone()


def test_a_failed_start_has_tritons_own_message_and_status(tmp_path):
    done = run(["tritonserver", "--model-repository=missing"], cwd=tmp_path)
    assert (done.returncode, "failed to stat file missing" in done.stderr) == (1, True)


@pytest.mark.parametrize("flag", ["--http-address=0.0.0.0", "--allow-sagemaker=true"])
def test_it_refuses_to_listen_elsewhere(flag, tmp_path):
    done = run(["tritonserver", "--model-repository=missing", flag], cwd=tmp_path)
    assert (done.returncode, "127.0.0.1 only" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr
