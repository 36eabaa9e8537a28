"""The lessons whose load tests are timed."""

from tritonlab.classroom.lesson_loads import MINUTES
from tritonlab.course.paths import load_paths


def test_the_minutes_are_those_of_the_paths():
    minutes = {lesson.number: lesson.minutes for path in load_paths() for lesson in path.lessons}
    assert {number: minutes[number] for number in MINUTES} == MINUTES
