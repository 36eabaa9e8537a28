"""`./lab bench waits`, on the real lesson 03."""

import pytest
from helpers import tritonlab

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_lesson_03_takes_turns_only_for_its_sweep_and_its_last_search(cpu_weights):
    done = tritonlab("bench", "waits", "--quick", "--seats=100")
    assert "Estimated for 100 seats" in done.stdout, done.stderr
    turns = int(done.stdout.partition("Lesson 03: ")[2].split()[0])
    assert 6 <= turns <= 8  # the search may go on halving, in turns of its own
