"""Lessons that attach to a Triton that someone else runs."""

import pytest
from helpers import ROOT, write_model

from tritonlab import LabError
from tritonlab.course import Lesson
from tritonlab.server import EmbeddedServer, Endpoint
from tritonlab.server.remote import RemoteServer
from tritonlab_tools.client.calls import call

LID = "fasttext-language-identification"


@pytest.fixture(scope="module")
def shared_port(cpu_weights):
    with EmbeddedServer(ROOT / "model_repository", models=[LID]) as server:
        yield int(server.http.rpartition(":")[2])


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_lesson(url):
        monkeypatch.setenv("TRITON_URL", url)
        opened.append(Lesson("01", workspace=tmp_path))
        return opened[-1]

    yield open_lesson
    for lab in opened:
        lab.close()


def test_a_lesson_calls_the_shared_server_but_loads_on_its_own(shared_port, lesson):
    lab = lesson(f"http://127.0.0.1:{shared_port}/")
    lid = lab.serve("language-id")
    assert lid == Endpoint(LID, f"127.0.0.1:{shared_port}", f"127.0.0.1:{shared_port + 1}")
    assert call(lid, {"INPUT_TEXT": "Where is the station?"}).outputs["SRC_LANG"] == ["eng"]
    assert lab.serve("hello").http == lab.load("language-id").http != lid.http
    with pytest.raises(LabError, match="does not serve 't5-translate'"):
        lab.serve("translator")


def test_a_shared_server_under_another_config_is_refused(lesson, cpu_weights):
    with (
        EmbeddedServer(ROOT / "model_repository", models=[LID], config_name="batching") as other,
        pytest.raises(LabError, match=r"max_batch_size 64, the batcher on.*needs max_batch_size 0"),
    ):
        lesson(other.http).serve("language-id")


def test_a_wrong_triton_url_says_what_to_do(shared_port, closed_port, lesson):
    for port in (closed_port, shared_port + 1, shared_port + 2):
        with pytest.raises(LabError, match="Give Triton's HTTP port"):
            lesson(f"127.0.0.1:{port}")


def test_metrics_are_never_taken_from_a_port_that_lacks_the_model(
    tmp_path, shared_port, monkeypatch
):
    write_model(tmp_path)
    options = ["--allow-metrics=false"]
    with EmbeddedServer(tmp_path, models=["echo"], options=options) as server:
        echo = RemoteServer(server.http).endpoint("echo")
        with pytest.raises(LabError, match="Set TRITON_METRICS_URL"):
            echo.metrics  # noqa: B018
        monkeypatch.setenv("TRITON_METRICS_URL", f"127.0.0.1:{shared_port + 2}")
        with pytest.raises(LabError, match="no metrics of echo"):
            echo.metrics  # noqa: B018


def test_metrics_are_two_ports_up_or_where_the_variable_says(shared_port, monkeypatch):
    lid = RemoteServer(f"127.0.0.1:{shared_port}").endpoint(LID)
    assert lid.metrics == f"127.0.0.1:{shared_port + 2}"
    monkeypatch.setenv("TRITON_METRICS_URL", f"http://localhost:{shared_port + 2}/")
    assert lid.metrics == f"localhost:{shared_port + 2}"


def test_a_plain_server_never_stands_for_both_eager_and_compiled(tmp_path, lesson, monkeypatch):
    # The course's config, which is all that a lesson can see of it, on code that loads quickly.
    config = (ROOT / "model_repository/t5-generate/config.pbtxt").read_text()
    write_model(tmp_path / "plain", "t5-generate", config=config)
    with EmbeddedServer(tmp_path / "plain", models=["t5-generate"]) as plain:
        lab = lesson(plain.http)
        monkeypatch.setattr(lab._servers, "load", lambda model, config: f"own {config}")
        assert lab.serve("t5-generate") == "own None"
        assert lab.serve("t5-generate", "compiled") == "own compiled"
        assert lab._servers.find_shared("t5-generate", None).http == plain.http
        assert lab._servers.find_shared("t5-generate", "compiled") is None
