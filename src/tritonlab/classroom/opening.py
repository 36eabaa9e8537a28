"""Open and close a class."""

import contextlib
import ipaddress
import ssl
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from tritonlab import LabError
from tritonlab.classroom import compose, containers, hub, processes
from tritonlab.classroom.passwords import PRIVATE
from tritonlab.classroom.room import CERTIFICATE, STATE, TLS_KEY, Room, Settings, load_room
from tritonlab.classroom.roster import Person
from tritonlab.server.remote import shared_url
from tritonlab.sharing import variants
from tritonlab.weights.tracks import load_track
from tritonlab_tools.files import write_file

Tls = tuple[Path, Path]  # a certificate and its key


def runner(room: Room) -> ModuleType:
    return processes if room.settings.processes else containers


def plan_room(
    folder: Path, seats: int, people: list[Person], tls: Tls | None, **chosen: Any
) -> Room:
    """The class as it is to be. What is not `chosen` stays as it was. Writes nothing."""
    chosen = {name: value for name, value in chosen.items() if value is not None}
    is_stored = (folder / STATE).exists()
    if is_stored:
        room = load_room(folder)
    elif seats or people:
        track = load_track().name if chosen.get("processes") else Settings.track
        room = Room(folder, Settings(track=track))
    else:
        raise LabError("Say who is coming: `class up --seats 30`, or `class up roster.csv`.")
    settings = replace(room.settings, **chosen, tls=room.settings.tls or bool(tls))
    settings.track = load_track(settings.track).name
    variants.plan(load_track(settings.track), variants.config_or_none(settings.config_name))
    _require_safe(settings, tls)
    if is_stored and settings != room.settings and runner(room).is_running(room):
        raise LabError("The class is running with other settings. Run `class down` first.")
    room.settings = settings
    room.add_people(people)
    room.add_seats(seats)
    return room


def get_ready(room: Room, build: bool, fetch: Callable[[str], None]) -> None:
    """Check for the programs, build the images if asked, and `fetch` a track if it is needed."""
    runner(room).require_tools(room)
    running = hub.is_up(room)
    if build and (running or room.settings.processes):
        raise LabError("--build is for a class in containers that is down. Leave it out.")
    if build and compose.run(room, "build").returncode:
        raise LabError("The images were not built. The cause is above.")
    if room.settings.processes and not running:
        with contextlib.redirect_stdout(None):  # progress goes to standard error
            fetch("cpu" if shared_url() else room.settings.track)


def open_room(room: Room, tls: Tls | None = None) -> None:
    if not (room.folder / STATE).exists() and runner(room).is_running(room):
        raise LabError(f"An earlier class still runs from {room.folder}. Run `class down` first.")
    room.save()
    # Copies, because the hub's container sees only the class's folder.
    for source, name in zip(tls or (), (CERTIFICATE, TLS_KEY), strict=False):
        write_file(room.folder / name, source.read_bytes(), PRIVATE)
    runner(room).start(room)


def close_room(folder: Path) -> None:
    """Stop whatever runs from this folder, even if its class.json cannot be read."""
    try:
        room = load_room(folder)
    except LabError as error:
        either = (Room(folder, Settings(processes=kind)) for kind in (True, False))
        running = next((room for room in either if runner(room).is_running(room)), None)
        if (folder / STATE).exists():
            print(f"Before the next `class up`: {error}", file=sys.stderr)
        elif not running:
            raise
        if not running:
            return
        room = running
    runner(room).stop(room)


def _require_safe(settings: Settings, tls: Tls | None) -> None:
    try:
        address = ipaddress.IPv4Address(settings.address)
    except ValueError:
        raise LabError(
            f"--address is {settings.address!r}. Give an IPv4 address of this host, or 0.0.0.0."
        ) from None
    if not address.is_loopback and not settings.tls:
        raise LabError(
            f"On {address}, passwords would cross the network in the clear. Add --certificate "
            "and --key, or leave --address out and use a tunnel: see docs/classroom.md."
        )
    if tls:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*tls, password="")
        except OSError as error:
            raise LabError(
                f"Cannot use {tls[0]} with {tls[1]}: {error.strerror}. "
                "Give a PEM certificate and its own key, without a passphrase."
            ) from None
