"""A build folder is all that its models need: its command runs with the caches out of sight."""

import shutil
import sys

import numpy as np
import pytest
from helpers import CONFIG, ROOT, ask, run, tritonlab_here, write_model

from tritonlab import weights
from tritonlab.server import EmbeddedServer
from tritonlab.shipping import as_process
from tritonlab_tools.client.calls import call
from tritonlab_tools.probe import probe

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def packaged(tmp_path, monkeypatch, cpu_weights):
    def package(*arguments):
        done = tritonlab_here("package", arguments[0], tmp_path / "out", *arguments[1:])
        assert done.returncode == 0, done.stdout + done.stderr
        for name in ("HF_HOME", "TRITONLAB_CACHE"):
            monkeypatch.setenv(name, str(tmp_path / "empty"))
        return tmp_path / "out"

    return package


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (
            "fasttext-language-identification",
            ["--config-name=fast", "--input-data=data/sentences/deu.txt"],
        ),
        ("classify-image", ["--input-data=data/images"]),
        pytest.param(
            "t5-translate", ["--input-data=data/perf-translate.json"], marks=pytest.mark.slow
        ),
    ],
)
def test_the_courses_models_pass_their_health_check(packaged, model, options):
    options = [option.replace("=data/", f"={ROOT}/data/") for option in options]
    out = packaged(ROOT / "model_repository", "--model", model, *options)
    assert (out / f"health/{model}.json").exists() and not list(out.rglob("*.from"))
    with as_process(out) as server:
        variables = {"HEALTH_PORT": server.http.partition(":")[2], "HEALTH_SECONDS": 60}
        done = run([sys.executable, out / "health/health.py", model], env=variables)
    assert done.returncode == 0, done.stderr


def test_a_download_that_the_code_names_comes_along(packaged, tmp_path):
    revision = weights.source_folder(MINILM).rpartition("/")[2]
    top = f"import huggingface_hub\nNAME = {MINILM!r}"
    answer = f"huggingface_hub.hf_hub_download(NAME, 'config.json', revision={revision!r})"
    write_model(tmp_path / "models", top=top, answer=answer)
    with as_process(packaged(tmp_path / "models")) as server:
        assert "/weights/hub/models--" in ask(server.endpoint("echo"))


def test_a_dockerfile_may_copy_one_model_into_the_repository(tmp_path):
    write_model(tmp_path / "mine")
    (tmp_path / "Dockerfile").write_text(
        "FROM base\r\nWORKDIR /srv\r\ncopy --chown=1000 mine/echo/ models/echo\r\n"
        'CMD ["tritonserver", \\\r\n "--model-repository", "/srv/models"]\r\n',
        encoding="utf-8-sig",
    )
    with as_process(tmp_path) as server:
        assert ask(server.endpoint("echo")) == "hi"


def test_a_folder_of_weights_comes_along_once_and_the_configs_name_it(packaged, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/weights.txt").write_text("42")
    named = f'parameters {{ key: "weights", value: {{ string_value: "{tmp_path}/mine" }} }}'
    model = write_model(tmp_path / "models", config=CONFIG + named)
    (model / "configs").mkdir()
    shutil.copy(model / "config.pbtxt", model / "configs/tuned.pbtxt")
    out = packaged(tmp_path / "models")
    (copy,) = out.glob("weights/own/*")
    assert (copy / "weights.txt").read_text() == "42"
    for config in ("config.pbtxt", "configs/tuned.pbtxt"):
        assert f'"/weights/own/{copy.name}"' in (out / "models/echo" / config).read_text()


def test_the_lessons_embedder_is_minilm_and_keeps_the_rules(tmp_path, cpu_weights):
    from tokenizers import Tokenizer

    for folder in ("practice/embed-text", "model_repository/minilm"):
        weights.fill_in(shutil.copytree(ROOT / folder, tmp_path / folder.partition("/")[2]))
    text = "The lift has been out of order since yesterday."
    tokenizer = Tokenizer.from_file(f"{weights.source_folder(MINILM)}/tokenizer.json")
    tokenizer.no_padding()
    ids = np.array([tokenizer.encode(text).ids])
    with EmbeddedServer(tmp_path, models=["embed-text", "minilm"]) as server:
        ours = call(server.endpoint("embed-text"), {"INPUT_TEXT": [[text]]}).outputs["EMBEDDING"]
        theirs = call(server.endpoint("minilm"), {"input_ids": ids, "attention_mask": ids * 0 + 1})
        assert np.allclose(ours, theirs.outputs["embedding"], atol=1e-3)
        report = probe(server.endpoint("embed-text"), ROOT / "data/sentences/eng.txt")
    assert report.passed, report
