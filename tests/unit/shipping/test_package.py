"""What `./lab package` writes, and what it refuses."""

import json
import os
from importlib import metadata

import pytest
import yaml
from helpers import CONFIG, ROOT, tritonlab_here, write_model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.shipping import recipe
from tritonlab.shipping.dockerfile import Dockerfile
from tritonlab.shipping.requirements import for_models, name_of, read_requirements


@pytest.fixture
def models(tmp_path):
    write_model(tmp_path / "models")
    return tmp_path / "models"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "My Image"


def package(*arguments):
    done = tritonlab_here("package", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments):
    done = tritonlab_here("package", *arguments)
    assert done.returncode == 1, done.stdout
    return done.stdout + done.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pins(out):
    return read_requirements(out / "requirements.txt")


def test_it_holds_the_named_model_its_callees_and_nothing_hidden(models, out):
    calls = 'parameters { key: "next", value: { string_value: "echo" } }'
    front = write_model(models, "front", top="# InferenceRequest(", config=CONFIG + calls)
    write_model(models, "unused", top="import torch")
    (front / ".env").write_text("SECRET=1")
    (front / "configs").mkdir()
    (front / "configs/tuned.pbtxt").write_text(CONFIG + calls)
    before, umask = contents(models), os.umask(0o077)
    try:
        package(models, out, "--model", "front", "--config-name", "tuned")
    finally:
        os.umask(umask)
    assert sorted(path.name for path in (out / "models").iterdir()) == ["echo", "front"]
    assert not (out / "models/front/.env").exists() and contents(models) == before
    assert all(path.stat().st_mode & 0o004 for path in out.glob("[!.]*/**/*"))
    assert pins(out) == [f"numpy=={metadata.version('numpy')}"]
    flags = ["--model-repository=/models", "--model-config-name=tuned"]
    assert Dockerfile(out).command() == ["tritonserver", *flags]
    values = yaml.safe_load((out / "values.yaml").read_text())
    assert (values["image"], values["configName"]) == ("my-image:1", "tuned")
    assert values["health"] == {"models": ["front"]}


def test_the_base_is_the_compose_stacks_and_the_charts():
    assert (
        f"ARG TRITON_TAG={recipe.TRITON_TAG}\n" in (ROOT / "docker/triton.Dockerfile").read_text()
    )
    assert yaml.safe_load((ROOT / "deploy/triton/values.yaml").read_text())["image"] == recipe.BASE


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("from PIL import Image\nimport yaml", {"pillow", "pyyaml"}),
        ("import helper", {"safetensors"}),
        ("try:\n    import not_here\nexcept ImportError:\n    pass", set()),
        ("from transformers import AutoTokenizer", {"transformers", "sentencepiece", "protobuf"}),
        (
            "from transformers import pipeline\nmake = pipeline",
            {"transformers", "sentencepiece", "protobuf", "torch"},
        ),
    ],
)
def test_imports_become_pins(models, top, expected):
    folder = write_model(models, top=top)
    if "helper" in top:
        (folder / "1/helper.py").write_text("import safetensors")
    lines = for_models(models, [folder], None)
    assert set(map(name_of, lines)) == expected | {"numpy"}
    assert all("==" in line and "+" not in line for line in lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_unknown_import_is_refused_until_the_user_pins_it(models, out, encoding):
    folder = write_model(models, top="import cv2")
    assert "model.py:4 imports cv2" in refusal(models, out) and not out.exists()
    own = "# mine\r\n\r\nopencv-python-headless == 4.10.0.84  # for cv2\r\nNumPy==1.26.0\r\n"
    (folder / "requirements.txt").write_bytes(own.encode(encoding))
    package(models, out)
    assert pins(out) == ["opencv-python-headless==4.10.0.84", "NumPy==1.26.0"]


def test_it_replaces_its_own_folder_but_no_edit_and_no_other_file(models, out):
    write_model(models, "gone")
    package(models, out)
    package(models, out, "--model", "echo")
    assert not (out / "models/gone").exists()
    for name, said in [("notes.txt", "is not from"), ("Dockerfile", "was edited")]:
        (out / name).write_text("mine")
        before = contents(out)
        assert f"{name!r} {said}" in refusal(models, out) and contents(out) == before
        (out / name).unlink()


def test_a_failure_half_way_leaves_the_old_folder(models, out):
    package(models, out)
    before = contents(out)
    missing = 'parameters { key: "weights", value: { string_value: "/no/such/folder" } }'
    write_model(models, config=CONFIG + missing)
    assert "does not exist" in refusal(models, out) and contents(out) == before


def test_a_folder_of_the_first_format_is_still_known(models, out):
    out.mkdir()
    (out / "Dockerfile").write_text("FROM old\n")
    (out / ".package.json").write_bytes((ROOT / "tests/stored/package-format-1.json").read_bytes())
    package(models, out)
    assert "FROM old" not in (out / "Dockerfile").read_text()


def test_a_path_that_looks_like_a_hub_id_is_not_downloaded(models, out):
    named = 'parameters { key: "weights_file", value: { string_value: "data/model.pt" } }'
    folder = write_model(models, config=CONFIG + named)
    (folder / "1/data").mkdir()
    (folder / "1/data/model.pt").write_text("weights")
    assert "Warning" not in package(models, out) and not (out / "weights").exists()


def test_what_the_image_will_lack_is_named(models, out, tmp_path):
    (tmp_path / "labels.txt").write_text("cat")
    top = f"from transformers import pipeline\nLABELS = '{tmp_path}/labels.txt'"
    folder = write_model(models, top=top, initialize="pipeline('sentiment-analysis')")
    (folder / "requirements.txt").write_text("emoji")
    printed = package(models, out)
    for warning in ("labels.txt, which is outside", "no weights were found", "emoji is not pinned"):
        assert warning in printed


def test_the_doctors_errors_stop_it(models, out):
    write_model(models, config=CONFIG.replace("max_batch_size", "max_batch"))
    assert "config.pbtxt:2: error" in refusal(models, out) and not out.exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--model", "ecko"], "Did you mean 'echo'"),
        (["--config-name", "fast"], "no config named 'fast'"),
        (["--config-name", 'a"\nRUN b'], "cannot be a config's name"),
        (["--s3", "s3://bucket/a b"], "cannot use the address"),
        (["--input-data", "missing.txt"], "Cannot read missing.txt"),
    ],
)
def test_bad_options_are_refused(models, out, options, said):
    assert said in refusal(models, out, *options) and not out.exists()


def test_out_may_not_be_in_the_repository_or_round_it(models):
    for out in (models / "image", models, models.parent):
        assert "one inside the other" in refusal(models, out)


def test_an_engine_asks_for_a_gpu_and_another_base(out):
    assert "has no vllm backend" in package(ROOT / "engines/vllm/model_repository", out)
    assert yaml.safe_load((out / "values.yaml").read_text())["gpus"] == 1


def test_a_reference_runtime_is_refused(out):
    source = ROOT / "engines/fastertransformer/model_repository"
    assert "imports tritonlab" in refusal(source, out, "--model", "t5", "--config-name", "cpu")


def test_with_s3_the_image_holds_no_models(models, out):
    address = "s3://bucket/models"
    for arguments, said in [
        ((models, out, "--s3", address), "aws s3 sync"),
        ((address, out), "Skipped"),
    ]:
        assert said in package(*arguments)
        assert Dockerfile(out).command() == ["tritonserver", f"--model-repository={address}"]
        assert "COPY models" not in (out / "Dockerfile").read_text()
        assert yaml.safe_load((out / "values.yaml").read_text())["repository"] == {"path": address}


def test_a_sample_is_json_and_never_code(models, out, tmp_path):
    (tmp_path / "lines.txt").write_text('\n"$(id)" é\r\nsecond\r\n', encoding="utf-8-sig")
    package(models, out, "--input-data", tmp_path / "lines.txt")
    (tensor,) = json.loads((out / "health/echo.json").read_text())["inputs"]
    assert tensor == {"name": "IN", "datatype": "BYTES", "shape": [1], "data": ['"$(id)" é']}


PIECES = ["numpy", "==", "1.2", "#", " ", "\n", "\\", "-r ", ";", "[", "]", '"', "=", "/", "$", "'"]
PIECES += ["FROM a", "CMD ", "COPY ", "ENV ", "USER ", "ARG ", '["tritonserver"]', "models", "é"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_by_name(tmp_path, text):
    (tmp_path / "build/models").mkdir(parents=True, exist_ok=True)
    build, root = tmp_path / "build", tmp_path / "root"
    (build / "Dockerfile").write_text(text)
    for read in (
        lambda: [name_of(line) for line in read_requirements(build / "Dockerfile")],
        lambda: Dockerfile(build).command(),
        lambda: [Dockerfile(build).copy_into(root)],
        lambda: list(Dockerfile(build).variables(root)),
    ):
        try:
            assert isinstance(read(), list)
        except LabError as error:
            assert str(error).endswith(".")
