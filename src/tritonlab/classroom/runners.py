"""The one seam between the ways to run a class: as processes, through compose, on Kubernetes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from tritonlab.classroom import containers, processes
from tritonlab.classroom.desk import Desk
from tritonlab.classroom.findings import Finding
from tritonlab.classroom.kubernetes import runner as kubernetes
from tritonlab.classroom.room import Room, Settings, recall_cluster


class Runner(Protocol):
    """Each way is a module with these functions."""

    def get_ready(self, room: Room, build: bool, fetch: Callable[[str], None]) -> None:
        """Refuse what cannot work, before anything is stored. Build, or `fetch` a track."""

    def start(self, room: Room) -> None:
        """Start whatever is not running, and return when it answers."""

    def configure_hub(self, room: Room, c: Any) -> None:
        """This way's part of JupyterHub's config."""

    def directions(self, room: Room) -> list[str]:
        """How learners reach the hub, and any warning."""

    def check_machines(self, room: Room) -> Iterator[Finding]: ...

    def reach(self, room: Room) -> AbstractContextManager[Desk]:
        """While it lasts, the desk works, and so does `hub.ask` if the hub is up."""

    def is_running(self, room: Room) -> bool: ...

    def running_seats(self, room: Room) -> set[str]: ...

    def stop_seats(self, room: Room, logins: list[str]) -> None:
        """Without the hub, since seats outlive one that was killed."""

    def stop(self, room: Room) -> None: ...

    def where_work_is(self, room: Room) -> str: ...


def runner(room: Room) -> Runner:
    if room.settings.kubernetes:
        return kubernetes
    return processes if room.settings.processes else containers


def possible_rooms(folder: Path) -> Iterator[Room]:
    """Enough of a class to stop it, in each way that it may run, if class.json cannot be read."""
    if on_a_cluster := recall_cluster(folder):
        yield on_a_cluster
    yield Room(folder, Settings(processes=True))
    yield Room(folder, Settings(processes=False))
