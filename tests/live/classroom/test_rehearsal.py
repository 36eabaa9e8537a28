"""A few scripted seats on the real hub."""

import pytest
from helpers import tritonlab

pytestmark = pytest.mark.slow


def test_a_small_rehearsal_passes():
    done = tritonlab("bench", "classroom", "--quick")
    assert (done.returncode, "3 of 3" in done.stdout) == (0, True), done.stdout + done.stderr
