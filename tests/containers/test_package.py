"""Images from `./lab package`, built and run. Lesson 20 does that for a Python model."""

import json
import secrets

import pytest
from graphs import write_onnx
from helpers import eventually
from image_helpers import base_image, package_and_build, remove_images
from lesson_helpers import printed_by_lesson
from stack_helpers import docker, inspect

pytestmark = pytest.mark.containers


def test_an_onnx_file_with_no_config_is_served_with_no_network_and_no_root(tmp_path):
    write_onnx(tmp_path / "models", "double")
    (tmp_path / "sample.json").write_text('{"data": [{"X": [1, 2, 3]}]}')
    options = [f"tritonlab-test-{secrets.token_hex(4)}", "--input-data", tmp_path / "sample.json"]
    image = package_and_build(tmp_path / "models", tmp_path / "out", *options)
    locked = ["--network=none", "--read-only", "--tmpfs=/tmp", "--health-interval=1s"]
    container = docker("run", "--detach", *locked, image).strip()
    try:
        assert eventually(lambda: inspect(container)["State"]["Health"]["Status"] == "healthy", 120)
        url = "http://127.0.0.1:8000/v2/models/double/infer"
        reply = docker("exec", container, "curl", "-s", "-d", "@/health/double.json", url)
        assert json.loads(reply)["outputs"][0]["data"] == [2, 4, 6]
        assert docker("exec", container, "id", "-u") == "1000\n"
        assert "tritonlab" not in docker("exec", container, "pip", "list")
        docker("stop", "--time=60", container)
        assert inspect(container)["State"]["ExitCode"] == 0  # SIGTERM reached Triton
    finally:
        docker("rm", "--force", container)
        remove_images(image)


def test_lesson_20_meets_each_failure_and_removes_what_it_made():
    printed = printed_by_lesson("20", **base_image())
    assert "Skipped" not in printed
    for sign in ("ModuleNotFoundError", "It is healthy", "--shm-size' flag", "says unhealthy"):
        assert sign in printed
    assert printed.count("UNAVAILABLE") == 3 and printed.count('200 {"model_name"') == 2
    assert docker("images", "--quiet", "lesson-20") == ""
