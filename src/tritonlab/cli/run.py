"""`tritonlab run`."""

import time

from tritonlab import LabError, material, weights
from tritonlab.authoring import recording
from tritonlab.authoring.runner import run_lesson
from tritonlab.weights.tracks import load_track


def run_lessons(
    names: list[str], track_name: str | None, *, solutions: bool, quick: bool, record: bool
) -> None:
    track = load_track(track_name)
    numbers = [
        number
        for name in names
        for number in (
            material.lessons() if name.lower() == "all" else [material.lesson_number(name)]
        )
    ]
    if record and (solutions or quick or not material.IN_CHECKOUT):
        raise LabError(
            "--record stores the full, unanswered lesson in a checkout's notebooks/. "
            "Use it there, without --solutions and --quick."
        )
    weights.prepare_local(track)
    for number in dict.fromkeys(numbers):
        started = time.monotonic()
        executed = run_lesson(number, track, solutions=solutions, quick=quick)
        if record:
            recording.record(material.lessons()[number], executed)
            executed = material.lessons()[number]
        print(f"Lesson {number} ran in {time.monotonic() - started:.0f} s: {executed}", flush=True)
