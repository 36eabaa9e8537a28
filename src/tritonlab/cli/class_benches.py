"""`tritonlab bench classroom`, `crowd` and `waits`."""

import warnings

from tritonlab import LabError, weights
from tritonlab.cli import foreground
from tritonlab.weights.tracks import load_track, own_track

NAMES = ("classroom", "crowd", "waits")


def run_class_bench(name: str, seats: int | None, track_name: str | None, *, quick: bool) -> None:
    foreground.stop_on_signals()  # so that what it has started is stopped too
    if name == "classroom":
        _rehearse(seats or (3 if quick else 30), track_name)
    elif name == "crowd":
        _crowd(seats or (3 if quick else 300))
    else:
        _waits([seats] if seats else [30, 100, 300], track_name, quick)


def _rehearse(seats: int, track_name: str | None) -> None:
    track = load_track(track_name)
    try:
        from tritonlab.classroom.rehearsal import rehearse
    except ImportError:
        raise LabError("A rehearsal needs JupyterHub. Run: pip install '.[classroom]'") from None
    weights.prepare_track(own_track(track))
    rehearsal = rehearse(seats, track.name)
    print(f"\n{rehearsal.report()}")
    if not rehearsal.passed:
        raise LabError("A request failed, load tests overlapped, or a seat was stuck: see above.")


def _crowd(seats: int) -> None:
    from tritonlab.classroom.crowd import crowd
    from tritonlab.classroom.room import load_room

    warnings.filterwarnings("ignore", "Unverified HTTPS request")  # inside kubectl's own tunnel
    result = crowd(load_room(), seats)
    print(f"\n{result.report()}")
    if not result.passed:
        raise LabError("Load tests overlapped, or a seat did not finish: see above.")


def _waits(sizes: list[int], track_name: str | None, quick: bool) -> None:
    from tritonlab.classroom import waits
    from tritonlab.classroom.lesson_loads import measure_lessons
    from tritonlab.hardware import describe_hardware

    lessons = measure_lessons(load_track(track_name), quick=quick)
    print(f"\n{describe_hardware()}\n{waits.report(lessons, sizes)}")
