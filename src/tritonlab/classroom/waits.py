"""Estimate a class's waits for load tests, from the time that each of a lesson's tests takes."""

import heapq
import random
from dataclasses import dataclass
from itertools import count
from statistics import median, quantiles

GOAL_SECONDS = 10  # for the median wait
ROUNDS = 5
LATE_SECONDS = 120  # learners open the lesson within this time of each other
PACE_SPREAD = 0.25  # of a log-normal: two in three are within about 25% of the usual pace


@dataclass(frozen=True)
class LessonLoad:
    minutes: float  # that a learner spends on it, apart from its load tests
    cells: list[list[float]]  # for each code cell, the seconds of each turn that it takes

    @property
    def turns(self) -> list[float]:
        return [seconds for cell in self.cells for seconds in cell]


@dataclass(frozen=True)
class Waits:
    median: float  # seconds, for one test
    p95: float
    total: float  # for a learner in the whole lesson, on average


def serve(plans: list[list[tuple[float, float]]], replicas: int) -> list[float]:
    """Each test's wait, first come first served. A plan is a learner's (pause, turn) pairs."""
    asking = [(plan[0][0], learner, 0) for learner, plan in enumerate(plans) if plan]
    heapq.heapify(asking)
    free_at, waits = [0.0] * replicas, []
    while asking:
        asked, learner, step = heapq.heappop(asking)
        began = max(asked, free_at[0])
        ended = began + plans[learner][step][1]
        heapq.heapreplace(free_at, ended)
        waits.append(began - asked)
        if step + 1 < len(plans[learner]):
            heapq.heappush(asking, (ended + plans[learner][step + 1][0], learner, step + 1))
    return waits


def estimate(lesson: LessonLoad, seats: int, replicas: int) -> Waits:
    chance, waits = random.Random(0), []
    for _ in range(ROUNDS):
        waits += serve([_plan(lesson, chance) for _ in range(seats)], replicas)
    if not waits:
        return Waits(0, 0, 0)
    return Waits(median(waits), quantiles(waits, n=20)[-1], sum(waits) / seats / ROUNDS)


def replicas_needed(lesson: LessonLoad, seats: int) -> int:
    return next(n for n in count(1) if estimate(lesson, seats, n).median < GOAL_SECONDS)


def _plan(lesson: LessonLoad, chance: random.Random) -> list[tuple[float, float]]:
    """A random time passes before each cell. Within a cell, one test follows the other at once."""
    usual = lesson.minutes * 60 / len(lesson.cells) * chance.lognormvariate(0, PACE_SPREAD)
    plan, pause = [], chance.uniform(0, LATE_SECONDS)
    for cell in lesson.cells:
        pause += chance.expovariate(1 / usual)
        for seconds in cell:
            plan.append((pause, seconds))
            pause = 0
    return plan


def report(lessons: dict[str, LessonLoad], sizes: list[int]) -> str:
    lines = ["Measured: the turns that one learner takes on the shared server"]
    for number, lesson in lessons.items():
        total, longest = sum(lesson.turns), max(lesson.turns, default=0)
        lines.append(
            f"  Lesson {number}: {len(lesson.turns)} turns, {total:.0f} s in all, "
            f"the longest {longest:.0f} s"
        )
    for seats in sizes:
        needed = max(replicas_needed(lesson, seats) for lesson in lessons.values())
        lines += [
            f"\nEstimated for {seats} seats: {needed} replica(s) keep each lesson's median wait "
            f"under {GOAL_SECONDS} s",
            "  replicas  lesson  median s  p95 s  minutes of waiting in all",
        ]
        for replicas in sorted({1, max(1, needed // 2), max(1, needed - 1), needed, 2 * needed}):
            for number, lesson in lessons.items():
                waits = estimate(lesson, seats, replicas)
                lines.append(
                    f"  {replicas:8}  {number:6}  {waits.median:8.0f}  {waits.p95:5.0f}  "
                    f"{waits.total / 60:7.1f}"
                )
    return "\n".join(lines)
