"""The embedded server starts anywhere, stays on loopback, and leaves nothing behind."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import Footprint, ask, eventually, python, run, started, write_model
from jupyter_client.manager import start_new_kernel

from tritonlab import LabError
from tritonlab.server import EmbeddedServer, Endpoint, network


def test_listens_on_loopback_only_and_stops_cleanly(tmp_path):
    write_model(tmp_path)
    # From a thread that then ends, which must not take the server with it.
    with ThreadPoolExecutor() as pool:
        server = pool.submit(EmbeddedServer, tmp_path, models=["echo"]).result()
    with server:
        footprint = Footprint(server.command[0])
        listening = {
            f"{c.laddr.ip.removeprefix('::ffff:')}:{c.laddr.port}"
            for c in footprint.triton().net_connections()
            if c.status == psutil.CONN_LISTEN
        }
        assert listening == {server.http, server.grpc, server.metrics}
        assert all(address.startswith("127.0.0.1:") for address in listening)
        assert ask(server.endpoint("echo"), "día") == "día"
        assert any(file.parent == Path("/dev/shm") for file in footprint.files())
    assert (footprint.processes(), footprint.files()) == ([], [])
    with pytest.raises(LabError, match="has stopped"):
        server.load("echo")


def test_a_model_that_crashes_leaves_no_openmp_file(tmp_path):
    write_model(tmp_path, top="import torch; torch.ones(999, 999).sum()", answer="os.getpid()")
    with EmbeddedServer(tmp_path, models=["echo"]) as server:
        pid = int(ask(server.endpoint("echo")))
        file = Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")
        if not file.exists():
            pytest.skip("this PyTorch's OpenMP keeps no file")
        time.sleep(1)  # the supervisor looks ten times a second
        psutil.Process(pid).kill()
    assert not file.exists()


def test_a_port_lost_to_another_triton_is_not_mistaken_for_ours(tmp_path, monkeypatch):
    write_model(tmp_path / "a", answer="'first'")
    write_model(tmp_path / "b", answer="'second'")
    with EmbeddedServer(tmp_path / "a", models=["echo"]) as first:
        # As if `first` had taken the ports just after we found them free.
        ports = iter([int(first.http.rpartition(":")[2]), network.free_http_port()])
        monkeypatch.setattr(network, "free_http_port", lambda: next(ports))
        monkeypatch.setattr(network, "require_free", lambda port: None)
        with EmbeddedServer(tmp_path / "b", models=["echo"]) as second:
            assert ask(second.endpoint("echo")) == "second"
            assert ask(first.endpoint("echo")) == "first"


@pytest.mark.parametrize(("offset", "use"), [(0, "HTTP"), (1, "gRPC"), (2, "metrics")])
def test_a_chosen_port_that_is_taken_is_named(tmp_path, offset, use):
    port = network.free_http_port()
    with (
        socket.create_server(("127.0.0.1", port + offset)),
        pytest.raises(LabError, match=f"Port {port + offset}, wanted for {use}, is in use"),
    ):
        EmbeddedServer(tmp_path, http_port=port)


def test_killing_the_owner_leaves_nothing_despite_a_hung_model_and_a_forked_child(tmp_path):
    write_model(tmp_path, answer="time.sleep(600)")
    code = f"""
        import os, time
        from tritonlab_tools.client.calls import call
        from tritonlab.server import EmbeddedServer
        server = EmbeddedServer({str(tmp_path)!r}, models=["echo"])
        if (child := os.fork()) == 0:
            time.sleep(120)
            os._exit(0)
        status = call(server.endpoint("echo"), {{"IN": "x"}}, timeout=0.5).status
        print(server.command[0], child, status)
        time.sleep(120)
    """
    with started(python(code)) as owner:
        program, child, status = owner.stdout.readline().split()
        try:
            assert status == "DEADLINE_EXCEEDED"
            footprint = Footprint(program)
            owner.kill()
            footprint.assert_gone()
        finally:
            psutil.Process(int(child)).kill()


@pytest.mark.parametrize("victim", ["server", "supervisor"])
def test_a_killed_server_leaves_nothing_and_restarts_with_its_models(tmp_path, victim):
    write_model(tmp_path)
    with EmbeddedServer(tmp_path, models=["echo"]) as server:
        echo, footprint = server.endpoint("echo"), Footprint(server.command[0])
        (footprint.triton() if victim == "server" else footprint.triton().parent()).kill()
        assert eventually(lambda: not server.running and not footprint.processes())
        server.restart()
        footprint.assert_gone()
        assert ask(echo) == "hi"


def test_survives_a_jupyter_interrupt_but_not_a_kernel_restart(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    write_model(tmp_path)
    manager, client = start_new_kernel()
    try:
        reply = client.execute(
            "from tritonlab.server import EmbeddedServer\n"
            f"server = EmbeddedServer({str(tmp_path)!r}, models=['echo'])",
            user_expressions={"facts": "' '.join([server.command[0], server.http, server.grpc])"},
            reply=True,
            timeout=120,
        )
        facts = reply["content"]["user_expressions"]["facts"]["data"]["text/plain"]
        program, http, grpc = facts.strip("'").split()
        footprint = Footprint(program)

        client.execute(f"import time; open({str(tmp_path / 'busy')!r}, 'w'); time.sleep(120)")
        assert eventually((tmp_path / "busy").exists)
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
        assert not eventually(lambda: not footprint.files(), seconds=5)
        assert ask(Endpoint("echo", http, grpc)) == "hi"

        manager.restart_kernel()
        footprint.assert_gone()
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_awkward_folder_names_work_and_never_reach_a_shell(tmp_path, monkeypatch):
    awkward = tmp_path / "Zoë's models (copy) $(touch ran); 模型"
    write_model(awkward)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(awkward))
    with EmbeddedServer(f"{awkward}/", models=["echo"]) as server:
        assert ask(server.endpoint("echo")) == "hi"
        write_model(awkward, "my model")
        with pytest.raises(LabError, match="Rename its folder"):
            server.load("my model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(sys.version_info >= (3, 12, 4), reason="this Python reads such a file")
def test_a_pth_file_that_models_could_not_read_is_named(tmp_path, monkeypatch):
    (tmp_path / "other.pth").write_text("/home/Zoë/project", encoding="utf-8")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: tmp_path)
    with pytest.raises(LabError, match=r"other\.pth holds letters"):
        EmbeddedServer(tmp_path)


def test_a_user_who_owns_neither_triton_nor_the_models_can_serve_and_reload():
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    try:
        subprocess.run(python("import tritonlab.server"), check=True, cwd="/", **nobody)
    except (PermissionError, subprocess.CalledProcessError):
        pytest.skip("this Python is in a folder that only root can read")
    repository = Path(tempfile.mkdtemp(dir="/tmp"))
    write_model(repository, answer="f'{os.geteuid()} {os.getpid()}'")
    subprocess.run(["chmod", "-R", "a=rX", repository], check=True)
    code = f"""
        from tritonlab_tools.client.calls import call
        from tritonlab.server import EmbeddedServer
        with EmbeddedServer({str(repository)!r}) as server:
            for _ in range(2):
                print(call(server.load("echo"), {{"IN": "x"}}).outputs["OUT"][0])
    """
    try:
        done = run(python(code), env={"HOME": "/nonexistent"}, cwd="/", **nobody)
    finally:
        subprocess.run(["chmod", "-R", "u+w", repository], check=True)
        shutil.rmtree(repository)
    assert done.returncode == 0, done.stderr
    user, first_process, _, second_process = done.stdout.split()
    assert user != "0"
    assert first_process != second_process


def test_every_client_works_when_proxy_variables_are_set(tmp_path, closed_port):
    write_model(tmp_path)
    code = f"""
        import os, urllib.request
        from tritonlab.bench import perf_analyzer
        from tritonlab_tools.client.calls import call
        from tritonlab.server import EmbeddedServer
        with EmbeddedServer({str(tmp_path)!r}) as server:
            assert call(server.load("echo"), {{"IN": "x"}}).outputs == {{"OUT": ["x"]}}
            urllib.request.urlopen(f"http://{{server.http}}/v2")
            perf_analyzer(f"-m echo -i grpc -u {{server.grpc}} --request-count 2")
            perf_analyzer(f"-m echo -i http -u {{server.http}} --request-count 2")
        assert os.environ["no_proxy"] == "intranet.example,127.0.0.1"
    """
    names = ["http_proxy", "https_proxy", "all_proxy"]
    proxies = dict.fromkeys(names + [n.upper() for n in names], f"http://127.0.0.1:{closed_port}")
    done = run(python(code), env={**proxies, "no_proxy": "", "NO_PROXY": "intranet.example"})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "options", [["--allow-metrics=false"], ["--allow-http", "0"], ["--log-info=false"]], ids=str
)
def test_it_starts_with_a_service_or_its_log_switched_off(tmp_path, options):
    write_model(tmp_path)
    with EmbeddedServer(tmp_path, models=["echo"], options=options, timeout=30) as server:
        assert ask(server.endpoint("echo")) == "hi"


def test_a_model_reads_and_prints_utf_8_with_no_delay(tmp_path):
    (tmp_path / "word.txt").write_text("día", encoding="utf-8")
    word = f"open({str(tmp_path / 'word.txt')!r}).read()"
    write_model(tmp_path, answer=f"print(text, {word}) or {word}")
    with EmbeddedServer(tmp_path, models=["echo"]) as server:
        assert ask(server.endpoint("echo"), "你好") == "día"
        assert "\n你好 día\n" in server.log()
