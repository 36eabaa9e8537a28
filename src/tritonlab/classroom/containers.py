"""Run a class through docker-compose.yml, with a container for each seat."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from tritonlab.classroom import hub
from tritonlab.classroom.room import Room
from tritonlab.course import material
from tritonlab.errors import LabError
from tritonlab.server import network

SOCKET = Path("/var/run/docker.sock")
_INSTEAD = "Or, for people whom you trust with your account, add --processes."


def require_tools() -> None:
    if not material.IN_CHECKOUT:
        raise LabError(f"The containers are built from a checkout. Clone the course. {_INSTEAD}")
    if not shutil.which("docker") or _docker("info").returncode:
        raise LabError(
            "Docker does not answer. Start it, and check that `docker info` works for this user. "
            + _INSTEAD
        )
    if not shutil.which("nvidia-smi"):
        raise LabError(
            f"The containers need an NVIDIA GPU and its driver, on either track. {_INSTEAD}"
        )
    if os.getuid() == 0:
        raise LabError(
            "Seats run with your user id, which must not be root's. "
            "Run this as an ordinary user in the docker group."
        )


def build(room: Room) -> None:
    if compose(room, "build").returncode:
        raise LabError("The images were not built. The cause is above.")


def start(room: Room) -> None:
    # Compose builds missing images. With --build it would need a network on the day.
    up = ["up", "--detach", "--wait"]
    if hub.is_up(room):  # then touch only Triton, and only if it has stopped
        up += ["--no-recreate", "--no-deps", "triton"]
    else:
        room.api_port = network.free_http_port()
        print("The first start builds images and downloads weights, and may take an hour.")
        print("To watch: docker compose --profile class logs --follow", flush=True)
    (http,) = (p for p in resolved(room)["services"]["triton"]["ports"] if p["target"] == 8000)
    room.triton_url = f"{network.LOOPBACK}:{http['published']}"
    room.save()
    if compose(room, *up).returncode:
        raise LabError(
            "The stack did not start. See the cause with: docker compose --profile class logs"
        )


def stop(room: Room) -> None:
    compose(room, "stop", "hub")  # which stops its seats
    # Unless it was killed. Their work is in the class's folder, not in the containers.
    seats = _docker("ps", "--all", "--quiet", f"--filter=label=tritonlab.class={room.id}")
    if seats.stdout.split():
        _docker("rm", "--force", *seats.stdout.split())
    if compose(room, "down").returncode:
        raise LabError("The stack did not stop. The cause is above.")


def run_tritonlab(room: Room, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run a command where the seats run."""
    return compose(room, "exec", "-T", "hub", "tritonlab", *arguments, capture_output=True)


def resolved(room: Room) -> dict[str, Any]:
    """The compose file, with this class's settings and .env filled in."""
    done = compose(room, "config", "--format", "json", capture_output=True)
    if done.returncode:
        raise LabError(f"Compose cannot read its file: {done.stderr.strip()}\nCheck .env.")
    return dict(json.loads(done.stdout))


def compose(room: Room, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    if shutil.which("docker") and not _docker("compose", "version").returncode:
        program = ["docker", "compose"]
    elif shutil.which("docker-compose"):
        program = ["docker-compose"]
    else:
        raise LabError("Docker Compose is not installed. Install Docker's compose plugin.")
    settings = {
        "TRACK": room.settings.track,
        "CONFIG_NAME": room.settings.config_name,
        "LAB_UID": os.getuid(),
        "LAB_GID": os.getgid(),
        "DOCKER_GID": SOCKET.stat().st_gid if SOCKET.exists() else os.getgid(),
        "CLASS_FOLDER": room.folder,
        "CLASS_ADDRESS": room.settings.address,
        "CLASS_PORT": room.settings.port,
        "CLASS_API_PORT": room.api_port,
    }
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [*program, "--profile", "class", *arguments]
    return subprocess.run(command, cwd=material.ROOT, env=environment, text=True, **options)


def _docker(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["docker", *arguments], capture_output=True, text=True)
