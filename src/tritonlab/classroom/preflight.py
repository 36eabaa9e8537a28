"""The morning's checks."""

from collections.abc import Iterator

from tritonlab.classroom import hub
from tritonlab.classroom.findings import FAIL, OK, Finding
from tritonlab.classroom.room import Room
from tritonlab.classroom.runners import runner


def check(room: Room) -> Iterator[Finding]:
    yield from runner(room).check_machines(room)
    with runner(room).reach(room) as desk:
        if hub.is_up(room):
            yield Finding(OK, "hub", f"{room.url} has {len(room.seats)} seat(s)")
        else:
            yield Finding(FAIL, "hub", "it does not answer. Run `class up`.")
        yield from desk.check()
