"""`--profile cpu`, as on macOS and Windows, with the default user."""

import re
import shlex

import pytest
from stack_helpers import Stack

pytestmark = pytest.mark.containers

UP = ("--profile=cpu", "up", "--detach", "--wait")


@pytest.fixture(scope="module")
def laptop():
    with Stack("tritonlab-test-cpu") as stack:
        stack.compose(*UP, "--build")
        yield stack


def test_lesson_01_runs_on_the_embedded_triton(laptop):
    lesson = ("tritonlab", "run", "01", "--solutions")
    assert "Lesson 01 ran" in laptop.compose("exec", "-T", "lab-cpu", *lesson).stdout
    assert laptop.contents("lab-cpu", "GET", "notebooks/01_minimal_python_backend.ipynb").ok


def test_a_new_user_id_is_told_how_to_take_the_work_over(laptop):
    laptop.write("lab-cpu", "notes.txt", "mine")
    laptop.settings |= {"LAB_UID": "1234", "LAB_GID": "1234"}
    assert laptop.compose(*UP, check=False).returncode
    said = laptop.compose("--profile=cpu", "logs", "lab-cpu").stdout
    assert "was filled by user 1000" in said
    for advice in re.findall("docker compose (.*)", said):
        laptop.compose(*shlex.split(advice))
    laptop.compose(*UP)
    assert laptop.read("lab-cpu", "notes.txt") == "mine"
