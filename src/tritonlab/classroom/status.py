"""A class as text that fits the terminal."""

import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor

from rich.cells import cell_len, set_cell_size

from tritonlab.classroom import hub, records
from tritonlab.classroom.room import PASSWORDS, Room
from tritonlab.classroom.runners import runner
from tritonlab.course.progress import PASSED, TRIED

_MARKS = {PASSED: "+", TRIED: "x", "": ".", records.UNREADABLE: "?"}
_NAME_WIDTH = 24
Column = list[str]  # its heading, then a cell for each seat


def planned_seats(room: Room) -> str:
    logins = {seat.login for seat in room.stored_seats()}
    return _table(
        [
            ["login", *(seat.login for seat in room.seats)],
            ["name", *(seat.person.name for seat in room.seats)],
            ["email", *(seat.person.email for seat in room.seats)],
            ["seat", *("existing" if seat.login in logins else "new" for seat in room.seats)],
        ]
    )


def welcome(room: Room) -> str:
    """What the instructor needs to know about a class that has just opened."""
    settings = room.settings
    lines = [
        f"The class is at {room.url} with {len(room.seats)} seat(s):",
        textwrap.fill(" ".join(seat.login for seat in room.seats), 100, break_on_hyphens=False),
        f"Lessons use {'small' if settings.quick else 'full'} samples.",
        f"Logins and passwords: {room.folder / PASSWORDS}",
    ]
    return "\n".join([*lines, *runner(room).directions(room), "Next: `class check`."])


def describe(room: Room) -> str:
    width = min(shutil.get_terminal_size().columns, 120)
    with runner(room).reach(room) as desk, ThreadPoolExecutor() as pool:  # a cluster is far away
        seats, tests = pool.submit(runner(room).running_seats, room), pool.submit(desk.load_tests)
        progress = list(records.progress(desk, room.seats).values())
        running, load_tests = seats.result(), tests.result()
        state = _state(room, running)
    logins = ["seat", *(seat.login for seat in room.seats)]
    people = [
        logins,
        ["name", *(_shortened(seat.person.name) for seat in room.seats)],
        ["", *("running" if seat.login in running else "" for seat in room.seats)],
        ["passed", *(str(list(states.values()).count(PASSED)) for states in progress)],
    ]
    tables, counts = [people], []
    for lesson, names in records.exercises().items():
        marks = ["".join(_MARKS[states[f"{lesson}/{n}"]] for n in names) for states in progress]
        if lesson == "01" or set("".join(marks)) & {"+", "x"}:
            if _width([*tables[-1], [lesson, *marks]]) > width:
                tables.append([logins])
            tables[-1].append([lesson, *marks])
        for name in names:
            column = [states[f"{lesson}/{name}"] for states in progress]
            passed, trying = column.count(PASSED), column.count(TRIED)
            if passed or trying:
                counts.append(f"{lesson}/{name}: {passed} passed, {trying} trying")

    lines = [
        "A column for each lesson that someone has begun, and a mark for each exercise:",
        "+ passed, x tried, . not attempted, ? unreadable",
        *counts,
    ]
    if load_tests:
        lines += ["", load_tests]
    lines += ["", state]
    prose = "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in lines)
    return "\n\n".join([*map(_table, tables), prose])


def _state(room: Room, running: set[str]) -> str:
    if hub.is_up(room):
        return f"The class is at {room.url}"
    if runner(room).is_running(room):
        return (
            f"The hub does not answer, so nobody can reach the class. {len(running)} seat(s) still "
            "run. `class up` brings the hub back, and `class down` stops the rest."
        )
    return "The class is down"


def _shortened(name: str) -> str:
    return name if cell_len(name) <= _NAME_WIDTH else set_cell_size(name, _NAME_WIDTH - 3) + "..."


def _width(columns: list[Column]) -> int:
    return sum(max(map(cell_len, column)) + 2 for column in columns) - 2


def _table(columns: list[Column]) -> str:
    sizes = [max(map(cell_len, column)) for column in columns]
    rows = zip(*columns, strict=True)
    return "\n".join("  ".join(map(set_cell_size, row, sizes)).rstrip() for row in rows)
