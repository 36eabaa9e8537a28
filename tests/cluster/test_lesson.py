"""Lesson 21 with a real cluster. tests/lessons/ runs it with none."""

import re
import secrets

import pytest
from helpers import eventually, run
from image_helpers import base_image
from lesson_helpers import printed_by_lesson

pytestmark = pytest.mark.cluster


def test_lesson_21_shows_what_it_says_and_removes_what_it_made(context, load_images):
    namespace = f"tritonlab-test-{secrets.token_hex(4)}"
    before = run(["kubectl", "config", "view"]).stdout
    where = {"TRITONLAB_CONTEXT": context, "TRITONLAB_NAMESPACE": namespace}
    printed = printed_by_lesson("21", **where, **base_image())
    assert "Skipped" not in printed

    # Each table has a row for each kind of caller: gRPC, kept HTTP and new HTTP.
    failed = re.findall(r"(?m)^(?:gRPC|HTTP), \w+ \w+ +\d+ +(\d+)", printed)
    neither, paused, safe, bad_version = zip(*[map(int, failed)] * 3, strict=True)
    assert (neither[1] > 0, paused[1] > 0, paused[2]) == (True, True, 0), printed
    assert safe == bad_version == (0, 0, 0), printed
    calls = list(map(int, re.findall(r"(?m)^embed-text-\S+ +(\d+)$", printed)))
    assert min(calls[:2]) < sum(calls[:2]) / 5 and min(calls[2:]) > sum(calls[2:]) / 3, printed
    assert "LatencyIsHigh is firing" in printed

    assert run(["kubectl", "config", "view"]).stdout == before
    assert eventually(lambda: run(["kubectl", "get", "namespace", namespace]).returncode, 120)
