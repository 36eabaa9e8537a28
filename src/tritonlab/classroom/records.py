"""The learners' progress and work: read it, save it, and empty or remove a seat."""

import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.classroom import hub
from tritonlab.classroom.opening import runner
from tritonlab.classroom.passwords import csv_bytes
from tritonlab.classroom.room import Room, Seat
from tritonlab.course.exercises import load_exercises
from tritonlab.course.progress import PASSED, read_progress

UNREADABLE = "unreadable"
_REMADE = ("workspace/scratch", "__pycache__", ".ipynb_checkpoints")


def exercises() -> dict[str, list[str]]:
    return {lesson: list(load_exercises(lesson)) for lesson in material.lessons()}


def _exercise_names() -> list[str]:
    return [f"{lesson}/{name}" for lesson, names in exercises().items() for name in names]


def progress(room: Room, seats: list[Seat]) -> dict[str, dict[str, str]]:
    """Each seat's state in every LESSON/EXERCISE. Empty if it was not attempted."""
    names, table = _exercise_names(), {}
    for seat in seats:
        try:
            states = read_progress(room.workspace(seat.login))
        except LabError:  # one seat's trouble must not hide the rest
            states = dict.fromkeys(names, UNREADABLE)
        table[seat.login] = {name: states.get(name, "") for name in names}
    return table


def export(room: Room, seats: list[Seat]) -> Path:
    """A new folder with progress.csv, and a zip of each seat's files."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    folder, number = room.folder / "exports" / stamp, 1
    # Renamed at the end, so that an interrupted export does not look complete.
    while folder.exists() or folder.with_suffix(".partial").exists():
        number += 1
        folder = folder.with_name(f"{stamp}-{number}")
    partial, table = folder.with_suffix(".partial"), progress(room, seats)
    rows: list[list[object]] = [["login", "name", "email", "passed", *_exercise_names()]]
    try:
        partial.mkdir(parents=True)
        for seat in seats:
            states = list(table[seat.login].values())
            person = [seat.login, seat.person.name, seat.person.email]
            rows.append([*person, states.count(PASSED), *states])
            if room.home(seat.login).exists():
                _zip(room.home(seat.login), partial / f"{seat.login}.zip")
        (partial / "progress.csv").write_bytes(csv_bytes(rows))
        return partial.rename(folder)
    except OSError as error:
        raise LabError(
            f"Cannot export {error.filename or partial}: {error.strerror}. "
            "No seat's work was changed. Correct that, and try again."
        ) from None


def reset(room: Room, seats: list[Seat]) -> Path:
    """Stop and export these seats, then move their folders into the export. Deletes nothing."""
    for seat in seats:
        if hub.is_up(room):
            hub.stop_seat(room, seat.login)
        runner(room).stop_seat(room, seat.login)  # seats outlive a hub that was killed
    folder = export(room, seats)
    for seat in seats:
        if room.home(seat.login).exists():
            try:
                (folder / "seats").mkdir(exist_ok=True)
                room.home(seat.login).rename(folder / "seats" / seat.login)
            except OSError as error:
                raise LabError(
                    f"Cannot move {seat.login}'s folder into {folder}: {error.strerror}. "
                    "It and the seats after it are as they were. Correct that, and try again."
                ) from None
    return folder


def remove(room: Room, seats: list[Seat]) -> Path:
    """As `reset`, and then their logins stop working."""
    folder = reset(room, seats)
    room.seats = [seat for seat in room.seats if seat not in seats]
    room.save()
    for seat in seats:
        hub.forget(room, seat.login)
    return folder


def _zip(home: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in _work(home):
            name = os.fsencode(file.relative_to(home.parent)).decode(errors="backslashreplace")
            try:
                archive.write(file, name)
            except FileNotFoundError:
                continue  # the learner is still at work


def _work(home: Path) -> Iterator[Path]:
    """Plain files only: a link could lead to another seat, or to the passwords."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, files in os.walk(home, onerror=fail):
        here = Path(parent)
        folders[:] = [
            name
            for name in sorted(folders)
            if not (here == home and name.startswith("."))  # programs' settings and caches
            and not any((here / name).match(pattern) for pattern in _REMADE)
        ]
        yield from (f for f in map(here.joinpath, files) if f.is_file() and not f.is_symlink())
