"""The estimate of waits, against queues whose answers are known."""

import random
from statistics import mean

import pytest

from tritonlab.classroom import waits
from tritonlab.classroom.crowd import TESTS, Crowd
from tritonlab.classroom.waits import LessonLoad


def test_each_waits_for_the_first_free_replica_and_then_queues_anew():
    plans = [[(0, 10), (0, 10)], [(1, 10)], [(2, 10)]]
    assert waits.serve(plans, 1) == [0, 9, 18, 20]
    assert waits.serve(plans, 2) == [0, 0, 8, 1]
    assert waits.serve(plans, 3) == [0, 0, 0, 0]


def test_random_arrivals_at_half_of_capacity_wait_half_a_turn():
    """Pollaczek and Khinchine's formula, for one server and turns of one length."""
    chance = random.Random(1)
    plans = [[(chance.uniform(0, 200_000), 5)] for _ in range(20_000)]
    assert mean(waits.serve(plans, 1)) == pytest.approx(2.5, rel=0.06)


def test_the_replicas_needed_are_the_fewest_that_meet_the_goal():
    lesson = LessonLoad(30, [[], [20], [], [20, 20, 20], []])
    needed = waits.replicas_needed(lesson, 100)
    medians = [waits.estimate(lesson, 100, replicas).median for replicas in (needed - 1, needed)]
    assert medians[1] < waits.GOAL_SECONDS <= medians[0]
    assert waits.replicas_needed(LessonLoad(30, [[]]), 100) == 1


def test_a_crowd_fails_on_an_overlap_or_a_test_that_never_ran():
    alone = {"replica": "a", "waited": 1, "others": 0}
    assert Crowd(1, tests=[alone] * TESTS).passed
    assert not Crowd(1, tests=[alone] * (TESTS - 1)).passed
    assert not Crowd(1, tests=[alone | {"others": 1}] * TESTS).passed
