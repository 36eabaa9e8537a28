"""`./lab tune`, with the real Model Analyzer. The model sleeps, so a batch gains on any machine."""

import pytest
from helpers import ROOT, tritonlab

from tritonlab.server import EmbeddedServer, live

pytestmark = pytest.mark.slow

TENSORS = """max_batch_size: 8
input [ { name: "IN", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "OUT", data_type: TYPE_STRING, dims: [ 1 ] } ]
"""
NAP = """import time
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def execute(self, requests):
        time.sleep(0.08)
        texts = [request.inputs()[0].as_numpy() for request in requests]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("OUT", text)]) for text in {answers}]
"""
ENSEMBLE = f"""platform: "ensemble" {TENSORS} ensemble_scheduling {{ step {{
    model_name: "nap" model_version: -1
    input_map {{ key: "IN" value: "IN" }} output_map {{ key: "OUT" value: "OUT" }} }} }}"""


def write(models, name, config, answers=None):
    (models / name / "1").mkdir(parents=True)
    (models / name / "config.pbtxt").write_text(config)
    if answers:
        (models / name / "1/model.py").write_text(NAP.format(answers=answers))
    return models / name


def tune(models, name, minutes):
    options = ["--input-data", ROOT / "data/sentences/eng.txt", "--budget-ms", "600"]
    return tritonlab("tune", name, "--repository", models, *options, "--minutes", minutes)


def test_the_winner_is_written_beside_the_users_own_files(tmp_path):
    folder = write(tmp_path / "my models", "nap", f'backend: "python" {TENSORS}', "texts")
    (folder / "configs").mkdir()
    (folder / "configs/tuned.pbtxt").write_text("# mine")
    before = {path: path.read_bytes() for path in folder.rglob("*.p[by]*") if path.is_file()}

    done = tune(folder.parent, "nap", "2")
    assert "It passed the probe" in done.stdout, done.stdout + done.stderr
    assert "$ model-analyzer profile" in done.stdout and "our own bench" not in done.stdout
    assert {path: path.read_bytes() for path in before} == before
    with EmbeddedServer(folder.parent, models=["nap"], config_name="tuned-2") as server:
        assert "dynamic_batching" in live.config(server.endpoint("nap"))


@pytest.mark.long
def test_an_ensembles_winner_that_mixes_up_callers_is_not_written(tmp_path):
    write(tmp_path, "nap", f'backend: "python" {TENSORS}', "reversed(texts)")
    write(tmp_path, "front", ENSEMBLE)
    done = tune(tmp_path, "front", "1.5")
    assert "our own bench" in done.stdout and "slowest step, nap" in done.stdout
    assert done.returncode and "did not pass the probe" in done.stderr, done.stdout
    assert list(tmp_path.glob("*/configs")) == []
