"""Run a class through docker-compose.yml, with a container for each seat."""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from tritonlab import LabError, material
from tritonlab.classroom import compose, hub
from tritonlab.classroom.desk import Desk
from tritonlab.classroom.findings import OK, Finding
from tritonlab.classroom.gpus import find_gpus
from tritonlab.classroom.host_checks import check_gpus, check_memory
from tritonlab.classroom.room import Room
from tritonlab.server import network

SEAT_LABEL, SEAT_HOME = "tritonlab.class", "/home/learner"
_HUB_LABEL = "com.docker.compose.service=hub"
_INSTEAD = "Or, for people whom you trust with your account, add --processes."


class _StackDesk(Desk):
    def _tritonlab(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["exec", "-T", "hub", "tritonlab", *arguments]
        return compose.run(self.room, *command, capture_output=True)


def get_ready(room: Room, build: bool, fetch: Callable[[str], None]) -> None:
    _require_tools(room)
    if build and hub.is_up(room):
        raise LabError("--build is for a class in containers that is down. Leave it out.")
    if build and compose.run(room, "build").returncode:
        raise LabError("The images were not built. The cause is above.")


def _require_tools(room: Room) -> None:
    if not material.IN_CHECKOUT:
        raise LabError(f"The containers are built from a checkout. Clone the course. {_INSTEAD}")
    if not shutil.which("docker") or _docker("info").returncode:
        raise LabError(
            "Docker does not answer. Start it, and check that `docker info` works for this user. "
            + _INSTEAD
        )
    if room.settings.track != "cpu" and not shutil.which("nvidia-smi"):
        raise LabError(
            "The gpu track needs an NVIDIA GPU and its driver. Without one, add --track cpu."
        )
    if os.getuid() == 0:
        raise LabError(
            "Seats run with your user id, which must not be root's. "
            "Run this as an ordinary user in the docker group."
        )
    if other := _other_class(room):
        raise LabError(
            f"The class in {other} is using the stack. "
            "Set TRITONLAB_CLASS to that folder and run `class down`, then try again."
        )


def start(room: Room) -> None:
    # Compose builds missing images. With --build it would need a network on the day.
    up = ["up", "--detach", "--wait"]
    if hub.is_up(room) or running_seats(room):  # then start only what has stopped
        up += ["--no-recreate", "--no-deps", "triton", "prometheus", "hub"]
    else:
        room.api_port = network.free_http_port()
        print("The first start builds images and downloads weights, and may take an hour.")
        print("To watch: docker compose --profile class logs --follow", flush=True)
    if not compose.uses_gpu(room):
        print("Docker has no GPU here, so the shared Triton uses the CPU.", flush=True)
    ports = compose.resolved(room)["services"]["triton"]["ports"]
    (http,) = (port for port in ports if port["target"] == 8000)
    room.triton_url = f"{network.LOOPBACK}:{http['published']}"
    room.save()
    if compose.run(room, *up).returncode:
        raise LabError(
            "The stack did not start. See the cause with: docker compose --profile class logs"
        )


def configure_hub(room: Room, c: Any) -> None:
    """Inside the hub's container. docker-compose.yml decides what the host publishes."""
    hub.configure_in_container(room, c, "hub")
    c.JupyterHub.spawner_class = "tritonlab.classroom.spawners.ContainerSeat"
    c.DockerSpawner.image = os.environ["SEAT_IMAGE"]
    c.DockerSpawner.pull_policy = "never"
    c.DockerSpawner.network_name = os.environ["SEAT_NETWORK"]
    c.DockerSpawner.prefix = f"tritonlab-seat-{room.id[:6]}"
    c.DockerSpawner.remove = True  # the work is in the seat's folder


def directions(room: Room) -> list[str]:
    return hub.tunnel_directions(room)


def check_machines(room: Room) -> Iterator[Finding]:
    if compose.uses_gpu(room):
        image = compose.resolved(room)["services"]["triton"]["build"]["args"]["TRITON_TAG"]
        yield from check_gpus(find_gpus(), image, room.settings.track)
    else:
        yield Finding(OK, "GPU", "Docker has none, so the shared Triton uses the CPU")
    yield check_memory(psutil.virtual_memory().total / 1e9, room)


def reach(room: Room) -> contextlib.AbstractContextManager[Desk]:
    return contextlib.nullcontext(_StackDesk(room))


def where_work_is(room: Room) -> str:
    return str(room.folder / "seats")


def stop(room: Room) -> None:
    stack_is_ours = not _other_class(room)
    if stack_is_ours:
        compose.run(room, "stop", "hub")  # which stops its seats, unless it was killed
    stop_seats(room, list(_seats(room, "--all").values()))
    if stack_is_ours and compose.run(room, "down").returncode:
        raise LabError("The stack did not stop. The cause is above.")


def is_running(room: Room) -> bool:
    """A hub that was killed counts, as the rest of its stack runs on."""
    return bool(_seats(room)) or room.folder in _mounts("/class", _HUB_LABEL, "--all").values()


def running_seats(room: Room) -> set[str]:
    return set(_seats(room).values())


def stop_seats(room: Room, logins: list[str]) -> None:
    """Their work is in the class's folder, not in the containers."""
    if found := [each for each, owner in _seats(room, "--all").items() if owner in logins]:
        _docker("stop", *found)
        _docker("rm", "--force", *found)
        if stuck := running_seats(room) & set(logins):
            raise LabError(f"{min(stuck)} did not stop, so nothing was changed. Try again.")


def _seats(room: Room, *options: str) -> dict[str, str]:
    """Logins, by container. Known by their folders, since a damaged class.json has no id."""
    homes = _mounts(SEAT_HOME, SEAT_LABEL, *options)
    return {each: home.name for each, home in homes.items() if home == room.home(home.name)}


def _other_class(room: Room) -> Path | None:
    project = f"--filter=label=com.docker.compose.project={compose.resolved(room)['name']}"
    folders = _mounts("/class", _HUB_LABEL, project).values()
    return next((f for f in folders if f != room.folder and f.exists()), None)


def _mounts(target: str, label: str, *options: str) -> dict[str, Path]:
    """The host's folder that each container with this label has at `target`."""
    if not shutil.which("docker"):
        return {}
    listed = _docker("ps", "--quiet", f"--filter=label={label}", *options)
    if "permission denied" in listed.stderr:
        raise LabError("Docker will not say which seats run. Use an account in the docker group.")
    if not listed.stdout.split():
        return {}
    return {
        container["Id"]: Path(mount["Source"])
        for container in json.loads(_docker("inspect", *listed.stdout.split()).stdout or "[]")
        for mount in container["Mounts"]
        if mount["Destination"] == target
    }


def _docker(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["docker", *arguments], capture_output=True, text=True)
