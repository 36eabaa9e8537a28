"""The engines' profiles, as far as they go with neither the engines nor a GPU."""

import json

import pytest
from stack_helpers import inspect

pytestmark = pytest.mark.containers

OVERRIDE = "--file=tests/containers/engines.yml"


@pytest.fixture(autouse=True)
def down(stack):
    yield
    stack.compose("--profile=*", "down", "--timeout=3")


def assert_order(stack, first, engine, lab):
    states = {name: inspect(stack.container(name))["State"] for name in (*first, engine, lab)}
    for name in first:
        assert states[name]["ExitCode"] == 0
        assert states[name]["FinishedAt"] < states[engine]["StartedAt"]
    assert states[lab]["Status"] == "created"  # it waits for an engine that is healthy


def inside(stack, service, *command):
    return stack.compose(OVERRIDE, "run", "--rm", "--no-deps", service, *command, check=False)


def test_fastertransformer_starts_after_checkpoints_that_it_can_only_read(stack):
    up = stack.compose(OVERRIDE, "--profile=fastertransformer", "up", "--detach", check=False)
    assert up.returncode, up.stdout
    assert_order(stack, ["convert-t5", "convert-gpt"], "fastertransformer", "lab-ft")
    log = stack.compose("--profile=*", "logs", "fastertransformer").stdout
    assert "unable to find backend library for backend 'fastertransformer'" in log
    for model in ("t5", "gpt"):
        checkpoint = f"/weights/ft/{model}/1-gpu"
        assert inside(stack, "convert-t5", "tritonlab", "validate", checkpoint).returncode == 0
    script = "cat /weights/ft/*/1-gpu/* >/dev/null && touch /weights/ft/new"
    assert "Read-only file system" in inside(stack, "fastertransformer", "sh", "-c", script).stdout


@pytest.mark.parametrize(
    ("engine", "lab"), [("tensorrt-llm", "lab-trtllm"), ("phi-2", "lab-phi-2")]
)
def test_tensorrt_llm_gets_as_far_as_asking_for_a_gpu(stack, engine, lab):
    up = stack.compose(OVERRIDE, f"--profile={engine}", "up", "--detach", check=False)
    assert up.returncode, up.stdout
    assert_order(stack, ["weights-cpu"], engine, lab)
    assert "Found no NVIDIA GPU" in stack.compose("--profile=*", "logs", engine).stdout
    assert inside(stack, engine, "mkdir", "-p", f"/weights/trtllm/{engine}").returncode == 0


def test_vllm_gets_as_far_as_asking_for_its_backend_and_finds_its_weights(stack):
    up = stack.compose(OVERRIDE, "--profile=vllm", "up", "--detach", check=False)
    assert up.returncode, up.stdout
    assert_order(stack, ["weights-cpu"], "vllm", "lab-vllm")
    log = stack.compose("--profile=*", "logs", "vllm").stdout
    assert "unable to find backend library for backend 'vllm'" in log
    shown = inside(stack, "vllm", "cat", "/models/vllm_model/1/model.json").stdout
    settings, _ = json.JSONDecoder().raw_decode(shown, shown.index("{"))  # amid Compose's progress
    cached = f"$HF_HOME/hub/models--{settings['model'].replace('/', '--')}"
    weights = f"{cached}/snapshots/{settings['revision']}/model.safetensors"
    assert inside(stack, "vllm", "sh", "-c", f"test -r {weights} -a -w {cached}").returncode == 0
