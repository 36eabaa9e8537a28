"""Real weights, damaged in a cache of the test's own."""

import contextlib
import hashlib
import json
import os
import resource
import shutil
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from helpers import DATA, eventually, python, run, started, tritonlab

from tritonlab import LabError, weights
from tritonlab.course import Lesson
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import CHECKSUMS
from tritonlab_tools.client.calls import call

LID, SMALL = "fasttext-language-identification", "fasttext-small-1"
COMMIT = "0" * 40
HUB_FILES = {
    "config.json": b'{"a": 1}',
    "model.safetensors": (DATA / "weights/safetensors/model.safetensors").read_bytes(),
}


@pytest.fixture
def cache(cpu_weights, tmp_path, monkeypatch):
    """Has only the small language identification model, cut to 1 MB, which would hang a load."""
    os.truncate(
        shutil.copytree(cache_folder() / SMALL, tmp_path / "cache" / SMALL) / "model.bin", 2**20
    )
    monkeypatch.setenv("TRITONLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITONLAB_LOAD_TIMEOUT", "20")
    return tmp_path / "cache"


@pytest.mark.slow
def test_a_lesson_mends_cut_weights_and_answers_rightly(cache, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with contextlib.closing(Lesson("01", workspace=tmp_path / "workspace")) as lab:
        reply = call(lab.serve(LID), {"INPUT_TEXT": "Die Straße ist wegen Bauarbeiten gesperrt."})
    assert list(reply.outputs["SRC_LANG"]) == ["deu"]
    assert "model.bin is damaged: it has 1,048,576 of" in capsys.readouterr().err


def test_a_lesson_does_not_load_cut_weights_that_it_cannot_mend(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (cache / ".lock").mkdir()  # so that not even root can write to the cache
    lab = Lesson("01", workspace=tmp_path / "workspace")
    with contextlib.closing(lab), pytest.raises(LabError, match=f"Cannot make .*{SMALL}"):
        lab.serve(LID)


def test_weights_that_replace_the_configs_are_checked_too(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = (cache / SMALL).rename(tmp_path / "own")
    lab = Lesson("01", workspace=tmp_path / "workspace")
    with contextlib.closing(lab), pytest.raises(LabError, match=r"own/model\.bin is cut short"):
        lab.load(LID, parameters={"weights": own})
    assert not (cache / SMALL).exists()


@pytest.mark.parametrize("command", ["serve", "share", "fetch", "fetch --check"])
def test_no_command_goes_on_with_cut_weights_that_it_cannot_mend(cache, command):
    (cache / SMALL / CHECKSUMS).unlink()  # as an earlier release made it
    (cache / ".lock").mkdir()
    done = tritonlab(*command.split())
    assert f"{cache / SMALL}/model.bin is damaged" in done.stderr
    assert (done.returncode, done.stdout) == (1, "")
    assert "./lab fetch" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_training_on_a_full_disk_fails_and_leaves_nothing(tmp_path):
    def room_for_the_text_but_not_the_model():
        resource.setrlimit(resource.RLIMIT_FSIZE, (24_000_000, 24_000_000))

    environment = {"TRITONLAB_CACHE": tmp_path}
    done = tritonlab("fetch", env=environment, preexec_fn=room_for_the_text_but_not_the_model)
    assert "came out incomplete" in done.stderr and done.returncode == 1
    assert list(tmp_path.iterdir()) == [tmp_path / ".lock"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_fetch_stops_its_training_and_leaves_no_weights(tmp_path, stop):
    command = [sys.executable, "-m", "tritonlab", "fetch"]
    with started(command, env={**os.environ, "TRITONLAB_CACHE": str(tmp_path)}) as fetch:
        children = psutil.Process(fetch.pid).children
        (training,) = eventually(lambda: [c for c in children() if "-I" not in c.cmdline()])
        fetch.send_signal(stop)
        fetch.wait(30)
    assert eventually(lambda: not training.is_running() or training.status() == "zombie", 2)
    hidden = {".lock", ".partial"} if stop == signal.SIGKILL else {".lock"}
    assert {path.name for path in tmp_path.iterdir()} == hidden


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face's API as a download needs. It sends `server.files`."""

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        listing = [
            {"type": "file", "path": file, "size": len(content), "oid": COMMIT}
            for file, content in HUB_FILES.items()
        ]
        answer = listing if "/tree/" in self.path else {"id": "owner/name", "sha": COMMIT}
        body = self.server.files.get(name) or json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(HUB_FILES.get(name, b"")).hexdigest())
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = dict(HUB_FILES)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def download():
    """In another process, since the hub's client reads its settings once."""
    return run(python(f"from tritonlab import weights; weights.prepare('owner/name@{COMMIT}')"))


def test_a_cut_download_is_named_and_mended_also_beside_a_missing_file(hub, tmp_path):
    assert download().returncode == 0
    (file,) = tmp_path.rglob("model.safetensors")
    os.truncate(file, 100)
    assert f"{file} is damaged" in download().stderr
    assert file.read_bytes() == HUB_FILES[file.name]

    os.truncate(file, 100)
    file.with_name("config.json").resolve().unlink()
    assert download().returncode == 0
    assert {path.name: path.read_bytes() for path in file.parent.iterdir()} == HUB_FILES


def test_a_file_that_arrives_damaged_is_not_kept(hub, tmp_path):
    hub.files["config.json"] = b'{"a": 2}'
    assert "config.json does not match its checksum" in download().stderr
    assert [path.name for path in tmp_path.glob("hub/*/snapshots/*/*") if path.exists()] == [
        "model.safetensors"
    ]


def test_an_unreachable_hub_says_what_to_do(cpu_weights, tmp_path, closed_port):
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{closed_port}", "HF_HUB_CACHE": tmp_path}
    done = tritonlab("fetch", env=environment)
    assert "Could not download" in done.stderr and "Check the network" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_conversion_that_fails_says_why_and_leaves_nothing(cpu_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITONLAB_CACHE", str(tmp_path))
    commit = weights.source_folder("google-t5/t5-small").rpartition("/")[2]
    with pytest.raises(LabError, match="Nothing was written"):  # its 8 heads do not split in 3
        weights.prepare(f"$TRITONLAB_CACHE/ft-fp32/google-t5/t5-small@{commit}/3-gpu")
    assert list(tmp_path.iterdir()) == [tmp_path / ".lock"]
