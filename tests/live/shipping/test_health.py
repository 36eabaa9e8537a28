"""The health check of the image and the chart, against the real server."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from graphs import write_onnx
from helpers import CONFIG, ROOT, run, tritonlab_here, write_model

from tritonlab.server import EmbeddedServer, live
from tritonlab.shipping.package import HEALTH_CHECK
from tritonlab_tools.client.calls import call

ENSEMBLE = """platform: "ensemble"
input [ { name: "IN", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "OUT", data_type: TYPE_STRING, dims: [ 1 ] } ]
ensemble_scheduling { step { model_name: "streams", model_version: -1
  input_map { key: "IN", value: "IN" } output_map { key: "OUT", value: "OUT" } } }
"""
STREAMS = """\
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            text = pb_utils.get_input_tensor_by_name(request, "IN").as_numpy()
            response = pb_utils.InferenceResponse([pb_utils.Tensor("OUT", text)])
            request.get_response_sender().send(response, pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
"""  # noqa: E501
HALVES = "(float16[N, 3] X) => (float16[N, 3] Y) { Y = Identity(X) }"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    write_model(models)
    write_model(models, "raises", answer="1 / 0")
    write_model(models, "hangs", answer="os.path.exists(f'{__file__}.hang') and time.sleep(600)")
    write_model(models, "slow", answer="time.sleep(0.2)")
    write_model(models, "streams", config=CONFIG + "model_transaction_policy { decoupled: true }")
    (models / "streams/1/model.py").write_text(STREAMS)
    (models / "pipeline/1").mkdir(parents=True)
    (models / "pipeline/config.pbtxt").write_text(ENSEMBLE)
    write_onnx(models, "halves", HALVES)
    shutil.copytree(ROOT / "model_repository/topic", models / "topic")
    return models


@pytest.fixture(scope="module")
def server(models):
    with EmbeddedServer(models, models=[path.name for path in models.iterdir()]) as server:
        yield server


def check(server, *models, script=HEALTH_CHECK, seconds=20):
    variables = {"HEALTH_PORT": server.http.partition(":")[2], "HEALTH_SECONDS": seconds}
    done = run([sys.executable, "-I", script, *models], env=variables)
    assert "Traceback" not in done.stderr
    return done.returncode, (done.stdout + done.stderr).strip()


def answered(server, model):
    return live.counters(server.endpoint(model)).answered


def test_a_made_up_request_reaches_every_kind_of_model(server, models):
    names = sorted(path.name for path in models.iterdir())
    assert check(server) == (0, f"Answered: {' '.join(names)}")
    assert [name for name in names if not answered(server, name)] == ["raises"]
    assert check(server, "misspelt")[0] == 1


@pytest.mark.parametrize(
    ("model", "sample", "status"),
    [
        ("echo", {"IN": ["hi"]}, 0),
        ("raises", {"IN": ["hi"]}, 1),
        ("pipeline", {"IN": ["hi"]}, 0),
        ("halves", {"X": [1, 2, 3]}, 0),
        ("topic", {"EMBEDDING": [0.5] * 384}, 0),
    ],
)
def test_a_sample_must_be_answered_with_no_error(server, models, tmp_path, model, sample, status):
    (tmp_path / "sample.json").write_text(json.dumps({"data": [sample]}))
    options = ["--model", model, "--input-data", tmp_path / "sample.json"]
    assert tritonlab_here("package", models, tmp_path / "out", *options).returncode == 0
    assert check(server, model, script=tmp_path / "out/health/health.py")[0] == status


def test_a_model_that_is_too_busy_to_answer_us_is_healthy(server):
    stop = Event()

    def keep_calling():
        while not stop.is_set():
            call(server.endpoint("slow"), {"IN": "hi"})

    with ThreadPoolExecutor(20) as pool:
        for _ in range(20):  # a queue of 4 s
            pool.submit(keep_calling)
        try:
            assert check(server, "slow", seconds=2)[0] == 0
        finally:
            stop.set()


def test_a_model_that_hangs_is_not(server, models):
    (models / "hangs/1/model.py.hang").touch()
    expected = "hangs is unhealthy: no answer in 1 s, and nobody else was answered"
    assert check(server, "hangs", seconds=1) == (1, expected)
    server.stubs("hangs")[0].kill()


@pytest.mark.parametrize(("model", "asked"), [("echo", "echo"), ("streams", "pipeline")])
def test_a_model_that_has_died_is_not(server, model, asked):
    (stub,) = server.stubs(model)
    stub.kill()
    status, said = check(server, asked, seconds=5)
    assert (status, said.startswith(f"{asked} is unhealthy")) == (1, True)
