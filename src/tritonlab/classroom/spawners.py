"""The two ways in which the hub runs a seat on its own host."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

import psutil
from dockerspawner import DockerSpawner
from jupyterhub.spawner import LocalProcessSpawner

from tritonlab.bench.memory import proportional_bytes
from tritonlab.classroom.containers import SEAT_HOME, SEAT_LABEL
from tritonlab.classroom.room import load_room


def cores_of(login: str) -> list[int]:
    """Seats take the host's cores in rotation. Libraries then start only that many threads."""
    room, cores = load_room(), sorted(os.sched_getaffinity(0))
    first = [seat.login for seat in room.seats].index(login) * room.settings.cores
    return sorted({cores[(first + n) % len(cores)] for n in range(room.settings.cores)})


class ProcessSeat(LocalProcessSpawner):  # type: ignore[misc]
    """A process of the instructor's own user. Its limits stop accidents, not people."""

    def user_env(self, env: dict[str, str]) -> dict[str, str]:
        room, login = load_room(), self.user.name
        room.home(login).mkdir(exist_ok=True)
        folders = {"HOME": room.home(login), "TRITONLAB_WORKSPACE": room.workspace(login)}
        return env | {name: str(path) for name, path in folders.items()} | {"SHELL": "/bin/bash"}

    def make_preexec_fn(self, name: str) -> Callable[[], None]:
        cores = cores_of(name)
        return lambda: os.sched_setaffinity(0, cores)

    async def start(self) -> Any:
        self.cmd = [sys.executable, "-P", "-m", "tritonlab", "class", "singleuser"]
        return await super().start()

    async def poll(self) -> Any:
        status = await super().poll()
        if status is None:
            await asyncio.to_thread(self._keep_to_the_memory_limit)
        return status

    def _keep_to_the_memory_limit(self) -> None:
        """As in a container, the largest process goes. JupyterLab stays, with any unsaved work."""
        with contextlib.suppress(psutil.Error):
            jupyter = psutil.Process(self.pid)
            sizes = {child: proportional_bytes(child) for child in jupyter.children(True)}
            if sizes and proportional_bytes(jupyter) + sum(sizes.values()) > self.mem_limit:
                largest = max(sizes, key=lambda child: sizes[child])
                self.log.warning("%s is out of memory: killing %s", self.user.name, largest.name())
                largest.kill()


class ContainerSeat(DockerSpawner):  # type: ignore[misc]
    """A container with no GPU, whose home is the seat's folder on the host."""

    async def start(self) -> Any:
        login = self.user.name
        room = load_room()
        for folder in (room.home(login), room.folder / "turns"):
            folder.mkdir(exist_ok=True)
        # The engine needs the host's path. DockerSpawner takes braces for a template.
        host = os.environ["CLASS_FOLDER"].replace("{", "{{").replace("}", "}}")
        weights = os.environ["SEAT_WEIGHTS"]
        self.mounts = [
            {"type": "bind", "source": f"{host}/seats/{login}", "target": SEAT_HOME},
            {"type": "volume", "source": weights, "target": "/weights", "read_only": True},
            {"type": "bind", "source": f"{host}/turns", "target": "/turns"},
        ]
        self.cmd = ["tritonlab", "class", "singleuser"]
        self.extra_create_kwargs = {
            "user": f"{os.getuid()}:{os.getgid()}",
            "labels": {SEAT_LABEL: room.id},
        }
        self.extra_host_config = {
            "cpuset_cpus": ",".join(map(str, cores_of(login))),
            "memswap_limit": self.mem_limit,  # no swap on top of the limit
            "shm_size": "512m",
            "pids_limit": 4096,
            "init": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
        }
        return await super().start()
