"""Every lesson, run by papermill with its answers: with no network, where it can be cut."""

import shutil
import sys

import psutil
import pytest
from helpers import run, tritonlab

from tritonlab import material

pytestmark = pytest.mark.lessons

ISOLATE = ["unshare", "--net", "--map-root-user"]


@pytest.fixture(scope="module")
def offline():
    """What to put before a command to leave it only loopback. Empty where that is not allowed."""
    fetched = tritonlab("fetch")
    assert fetched.returncode == 0, fetched.stderr
    if not shutil.which("ip") or run([*ISOLATE, "true"]).returncode:
        return []
    return [*ISOLATE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_the_lessons_below_have_no_network(offline):
    if not offline:
        pytest.skip("needs the `ip` command, and the right to make a network namespace")
    links = run([*offline, "ip", "-brief", "link", "show", "up"]).stdout.splitlines()
    assert [link.split()[0] for link in links] == ["lo"]


@pytest.mark.parametrize("number", material.lessons())
def test_every_answer_passes_and_no_triton_is_left(offline, number, tmp_path):
    lesson = [sys.executable, "-m", "tritonlab", "run", number, "--quick", "--solutions"]
    done = run([*offline, *lesson], env={"STARTED_BY": tmp_path})
    assert f"Lesson {number} ran" in done.stdout, done.stderr
    tritons = [
        p.info for p in psutil.process_iter(["name", "environ"]) if "triton" in p.info["name"]
    ]
    assert str(tmp_path) not in [(each["environ"] or {}).get("STARTED_BY") for each in tritons]
