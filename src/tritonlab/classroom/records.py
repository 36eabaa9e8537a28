"""The learners' progress and work: show it, save it, and start a seat afresh."""

import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tritonlab.classroom import hub
from tritonlab.classroom.room import Room, Seat, write_csv
from tritonlab.course import material
from tritonlab.course.exercises import load_exercises
from tritonlab.course.progress import PASSED, TRIED, read_progress
from tritonlab.errors import LabError
from tritonlab.server import turns

UNREADABLE = "unreadable"
_MARKS = {PASSED: "+", TRIED: "x", "": ".", UNREADABLE: "?"}
_REMADE = ("workspace/scratch", "__pycache__", ".ipynb_checkpoints")


def exercises() -> dict[str, list[str]]:
    return {lesson: list(load_exercises(lesson)) for lesson in material.lessons()}


def progress(room: Room, seats: list[Seat]) -> dict[str, dict[str, str]]:
    """Each seat's state in every LESSON/EXERCISE. Empty if it was not attempted."""
    names = [f"{lesson}/{name}" for lesson, names in exercises().items() for name in names]
    table = {}
    for seat in seats:
        try:
            states = read_progress(room.workspace(seat.login))
        except LabError:  # one seat's trouble must not hide the rest
            states = dict.fromkeys(names, UNREADABLE)
        table[seat.login] = {name: states.get(name, "") for name in names}
    return table


def status(room: Room) -> str:
    lessons, table, running = exercises(), progress(room, room.seats), hub.running_seats(room)
    rows = [["seat", "name", "", *lessons, "passed"]]
    for seat in room.seats:
        states = table[seat.login]
        marks = ["".join(_MARKS[states[f"{n}/{name}"]] for name in lessons[n]) for n in lessons]
        passed = f"{list(states.values()).count(PASSED)} of {len(states)}"
        online = "running" if seat.login in running else ""
        rows.append([seat.login, seat.person.name, online, *marks, passed])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", "One mark for each exercise: + passed, x tried, . not attempted, ? unreadable"]
    for name in next(iter(table.values())):
        column = [states[name] for states in table.values()]
        if PASSED in column or TRIED in column:
            lines.append(f"{name}: {column.count(PASSED)} passed, {column.count(TRIED)} trying")
    if queue := list(turns.queue(room.folder / "turns").values()):
        lines += ["", f"Load test: {queue[0]}; {len(queue) - 1} waiting."]
    lines += ["", f"The class is {f'at {room.url}' if hub.is_up(room) else 'down'}"]
    return "\n".join(lines)


def export(room: Room, seats: list[Seat]) -> Path:
    """A new folder with progress.csv, and a zip of each seat's files."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    folder, number = room.folder / "exports" / stamp, 1
    # Renamed at the end, so that an interrupted export does not look complete.
    while folder.exists() or folder.with_suffix(".partial").exists():
        number += 1
        folder = folder.with_name(f"{stamp}-{number}")
    partial, table = folder.with_suffix(".partial"), progress(room, seats)
    rows: list[list[object]] = [["login", "name", "email", "passed", *table[seats[0].login]]]
    try:
        partial.mkdir(parents=True)
        for seat in seats:
            states = list(table[seat.login].values())
            person = [seat.login, seat.person.name, seat.person.email]
            rows.append([*person, states.count(PASSED), *states])
            if room.home(seat.login).exists():
                _zip(room.home(seat.login), partial / f"{seat.login}.zip")
        write_csv(partial / "progress.csv", rows)
        return partial.rename(folder)
    except OSError as error:
        raise LabError(
            f"Cannot export {error.filename or partial}: {error.strerror}. "
            "No seat's work was changed. Correct that, and try again."
        ) from None


def reset(room: Room, seats: list[Seat]) -> Path:
    """Stop and export these seats, then move their folders into the export. Deletes nothing."""
    running = hub.running_seats(room)
    for seat in seats:
        if seat.login in running:
            hub.stop_seat(room, seat.login)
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
