"""Run Docker Compose on the course's file, with a class's settings."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from tritonlab import LabError, material
from tritonlab.classroom import gpus
from tritonlab.classroom.room import Room

SOCKET = Path("/var/run/docker.sock")
LEAST_VERSION = (2, 26)


@cache
def program() -> list[str]:
    """Docker's plug-in, or else the same Compose as a program, which conda installs."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            said = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            version = tuple(map(int, re.findall(r"\d+", said.stdout)[:2]))
            # conda-forge's recent builds call themselves "dev".
            if not said.returncode and (version or LEAST_VERSION) >= LEAST_VERSION:
                return command
    least = ".".join(map(str, LEAST_VERSION))
    raise LabError(f"Found no Docker Compose {least} or later. Install Docker's compose plug-in.")


def uses_gpu(room: Room) -> bool:
    return room.settings.track != "cpu" or gpus.docker_has_one()


def run(room: Room, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
    settings = {
        "TRACK": room.settings.track,
        "CONFIG_NAME": room.settings.config_name,
        "DOCKER_GID": SOCKET.stat().st_gid if SOCKET.exists() else os.getgid(),
        "CLASS_USER": f"{os.getuid()}:{os.getgid()}",
        "CLASS_FOLDER": room.folder,
        "CLASS_ADDRESS": room.settings.address,
        "CLASS_PORT": room.settings.port,
        "CLASS_API_PORT": room.api_port,
    }
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    if not uses_gpu(room):
        files = environment.get("COMPOSE_FILE") or "docker-compose.yml"
        environment["COMPOSE_FILE"] = f"{files}:docker/no-gpu.yml"
    command = [*program(), "--profile", "class", *arguments]
    return subprocess.run(command, cwd=material.ROOT, env=environment, text=True, **options)


def resolved(room: Room) -> dict[str, Any]:
    """The compose file, with this class's settings and .env filled in."""
    done = run(room, "config", "--format", "json", capture_output=True)
    if done.returncode:
        raise LabError(f"Compose cannot read its file: {done.stderr.strip()}\nCheck .env.")
    return dict(json.loads(done.stdout))
