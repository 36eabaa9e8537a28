"""The learners' progress and work: read it, save it, and empty or remove a seat."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.classroom import hub
from tritonlab.classroom.desk import Desk
from tritonlab.classroom.passwords import csv_bytes
from tritonlab.classroom.room import Room, Seat
from tritonlab.classroom.runners import runner
from tritonlab.course.exercises import load_exercises
from tritonlab.course.progress import PASSED

UNREADABLE = "unreadable"


@cache
def exercises() -> dict[str, list[str]]:
    return {lesson: list(load_exercises(lesson)) for lesson in material.lessons()}


def _exercise_names() -> list[str]:
    return [f"{lesson}/{name}" for lesson, names in exercises().items() for name in names]


def progress(desk: Desk, seats: list[Seat]) -> dict[str, dict[str, str]]:
    """Each seat's state in every LESSON/EXERCISE. Empty if it was not attempted."""
    names = _exercise_names()
    return {
        login: {name: UNREADABLE if states is None else states.get(name, "") for name in names}
        for login, states in desk.progress([seat.login for seat in seats]).items()
    }


def export(room: Room, seats: list[Seat]) -> Path:
    """A new folder with progress.csv, and a zip of each seat's files."""
    with runner(room).reach(room) as desk:
        return _export(desk, seats)


def _export(desk: Desk, seats: list[Seat]) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    folder, number = desk.room.folder / "exports" / stamp, 1
    # Renamed at the end, so that an interrupted export does not look complete.
    while folder.exists() or folder.with_suffix(".partial").exists():
        number += 1
        folder = folder.with_name(f"{stamp}-{number}")
    draft, table = folder.with_suffix(".partial"), progress(desk, seats)
    rows: list[list[object]] = [["login", "name", "email", "passed", *_exercise_names()]]
    try:
        draft.mkdir(parents=True)
        for seat in seats:
            states = list(table[seat.login].values())
            person = [seat.login, seat.person.name, seat.person.email]
            rows.append([*person, states.count(PASSED), *states])
        desk.pack([seat.login for seat in seats], draft)
        (draft / "progress.csv").write_bytes(csv_bytes(rows))
        return draft.rename(folder)
    except OSError as error:
        raise LabError(
            f"Cannot export {error.filename or draft}: {error.strerror}. "
            "No seat's work was changed. Correct that, and try again."
        ) from None


def reset(room: Room, seats: list[Seat]) -> Path:
    """Stop and export these seats, then move their folders into the export. Deletes nothing."""
    with runner(room).reach(room) as desk:
        return _reset(desk, seats)


def remove(room: Room, seats: list[Seat]) -> Path:
    """As `reset`, and then their logins stop working."""
    with runner(room).reach(room) as desk:
        folder = _reset(desk, seats)
        room.seats = [seat for seat in room.seats if seat not in seats]
        desk.drop([seat.login for seat in seats])
    return folder


def _reset(desk: Desk, seats: list[Seat]) -> Path:
    logins = [seat.login for seat in seats]
    _stop(desk.room, logins)
    folder = _export(desk, seats)
    desk.put_away(logins, folder.name)
    # A large export takes long enough for a learner to reload the page, into the old folder.
    _stop(desk.room, sorted(runner(desk.room).running_seats(desk.room) & set(logins)))
    return folder


def _stop(room: Room, logins: list[str]) -> None:
    if logins and hub.is_up(room):
        with ThreadPoolExecutor(hub.CALLS_AT_ONCE) as pool:
            list(pool.map(partial(hub.stop_seat, room), logins))
    runner(room).stop_seats(room, logins)
