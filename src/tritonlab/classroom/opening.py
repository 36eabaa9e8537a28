"""Open and close a class."""

import ipaddress
import ssl
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab.classroom.passwords import PRIVATE
from tritonlab.classroom.room import (
    CERTIFICATE,
    STATE,
    TLS_KEY,
    Room,
    Settings,
    load_room,
    recall_cluster,
)
from tritonlab.classroom.roster import Person
from tritonlab.classroom.runners import possible_rooms, runner
from tritonlab.sharing import variants
from tritonlab.shipping.cluster import require_namespace
from tritonlab.weights.tracks import load_track
from tritonlab_tools.files import write_file

Tls = tuple[Path, Path]  # a certificate and its key
_FOR_A_CLUSTER = (
    "context",
    "namespace",
    "image",
    "triton_image",
    "replicas",
    "idle_minutes",
    "values",
)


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
        # After a damaged class.json, the volume is still this class's.
        if earlier := recall_cluster(folder):
            room.id, room.settings.namespace = earlier.id, earlier.settings.namespace
    else:
        raise LabError("Say who is coming: `class up --seats 30`, or `class up roster.csv`.")
    settings = replace(room.settings, **_one_way(room, chosen), tls=room.settings.tls or bool(tls))
    settings.track = load_track(settings.track).name
    variants.plan(load_track(settings.track), variants.config_or_none(settings.config_name))
    _require_safe(settings, tls)
    if settings.kubernetes:
        _require_a_cluster(settings)
    before, room = room, replace(room, settings=settings)
    if is_stored:
        is_changed = replace(settings, replicas=before.settings.replicas) != before.settings
        if is_changed and runner(before).is_running(before):
            raise LabError("The class is running with other settings. Run `class down` first.")
        if (old := runner(before).where_work_is(before)) != runner(room).where_work_is(room):
            print(f"Work does not move with the class. What was done so far stays in {old}")
    room.add_people(people)
    room.add_seats(seats)
    return room


def get_ready(room: Room, build: bool, fetch: Callable[[str], None]) -> None:
    runner(room).get_ready(room, build, fetch)


def open_room(room: Room, tls: Tls | None = None) -> None:
    if not (room.folder / STATE).exists() and runner(room).is_running(room):
        raise LabError(f"An earlier class still runs from {room.folder}. Run `class down` first.")
    room.save()
    # Copies, because the hub's container sees only the class's folder.
    for source, name in zip(tls or (), (CERTIFICATE, TLS_KEY), strict=False):
        write_file(room.folder / name, source.read_bytes(), PRIVATE)
    runner(room).start(room)


def close_room(folder: Path) -> str:
    """Stop whatever runs from this folder, even if its class.json cannot be read.

    Returns where the work is.
    """
    try:
        room = load_room(folder)
    except LabError as error:
        rooms = list(possible_rooms(folder))
        running = next((room for room in rooms if runner(room).is_running(room)), None)
        if (folder / STATE).exists():
            print(f"Before the next `class up`: {error}", file=sys.stderr)
        elif not running:
            raise
        if not running:
            return runner(rooms[0]).where_work_is(rooms[0])
        room = running
    runner(room).stop(room)
    return runner(room).where_work_is(room)


def _one_way(room: Room, chosen: dict[str, Any]) -> dict[str, Any]:
    """To choose one way to run the class is to give up the others."""
    if "processes" in chosen and chosen.get("kubernetes"):
        raise LabError("Choose one of --processes, --containers and --kubernetes.")
    if "processes" in chosen or "kubernetes" in chosen:
        chosen = {"processes": False, "kubernetes": False} | chosen
    if not chosen.get("kubernetes", room.settings.kubernetes):
        for name in filter(chosen.__contains__, _FOR_A_CLUSTER):
            option = name.replace("_", "-")
            raise LabError(f"--{option} is for a class on a cluster. Add --kubernetes.")
    return chosen


def _require_a_cluster(settings: Settings) -> None:
    if not settings.context:
        raise LabError("Name the cluster with --context: `kubectl config get-contexts` lists them.")
    if not (settings.image and settings.triton_image):
        raise LabError(
            "A cluster pulls its images. Build and push both, as docs/cluster-class.md shows, and "
            "name them with --image and --triton-image."
        )
    require_namespace(settings.namespace)
    if settings.address not in ("127.0.0.1", "0.0.0.0"):
        raise LabError("On a cluster, --address is 0.0.0.0 for a load balancer, or is left out.")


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
