"""Run a class as plain processes on this host."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from tritonlab import LabError, material
from tritonlab.classroom import hub
from tritonlab.classroom.desk import Desk
from tritonlab.classroom.findings import OK, WARN, Finding
from tritonlab.classroom.host_checks import check_memory
from tritonlab.classroom.room import Room
from tritonlab.server import network, remote
from tritonlab.settings import cache_folder

MARK = "TRITONLAB_CLASS_PROCESS"  # inherited, so `down` finds even the orphans of a killed hub
START_SECONDS = 900


def get_ready(room: Room, build: bool, fetch: Callable[[str], None]) -> None:
    require_tools()
    if build:
        raise LabError("--build is for a class in containers that is down. Leave it out.")
    if not hub.is_up(room):
        with contextlib.redirect_stdout(None):  # progress goes to standard error
            fetch("cpu" if remote.shared_url() else room.settings.track)


def require_tools() -> None:
    if not find_spec("jupyterhub"):
        raise LabError("JupyterHub is not installed. In a clone: pip install '.[classroom]'")
    if not shutil.which("configurable-http-proxy", path=_path()):
        raise LabError(
            "JupyterHub needs configurable-http-proxy, which ./lab installs only with conda. "
            "Run: npm install -g configurable-http-proxy"
        )


def start(room: Room) -> None:
    """Start whichever of the shared Triton and the hub is not running."""
    hub_is_up = hub.is_up(room)
    if not hub_is_up:
        # What a killed hub left behind. Its seats run on, and the next hub finds them.
        _end([process for process in members(room, "hub") if not login_of(process)])
        if not network.is_free(room.settings.port, room.settings.address):
            raise LabError(
                f"Cannot listen on {room.settings.address}:{room.settings.port}. "
                "Choose another --port, or an --address that this host has."
            )
        if not members(room, "triton"):
            room.starts_triton = not remote.shared_url()
            room.triton_url = (
                remote.shared_url() or f"{network.LOOPBACK}:{network.free_http_port()}"
            )
    if room.starts_triton and not (members(room, "triton") and _triton_answers(room)):
        _end(members(room, "triton"))
        room.save()
        _start_triton(room)
    remote.RemoteServer(room.triton_url)
    if not hub_is_up:
        if not running_seats(room):  # or else they expect the hub where it was
            room.api_port = network.free_http_port()
        room.save()
        config = material.ROOT / "configs/jupyterhub_config.py"
        _launch(room, "hub", ["jupyterhub", "-f", str(config)], lambda: hub.is_up(room))


def configure_hub(room: Room, c: Any) -> None:
    c.JupyterHub.spawner_class = "tritonlab.classroom.spawners.ProcessSeat"
    c.JupyterHub.bind_url = f"{room.scheme}://{room.settings.address}:{room.settings.port}"
    c.JupyterHub.hub_bind_url = f"http://127.0.0.1:{room.api_port}"
    c.ConfigurableHTTPProxy.api_url = f"http://127.0.0.1:{room.api_port + 1}"


def directions(room: Room) -> list[str]:
    warning = "Every seat runs as your user, and can read and change all that you can."
    return [*hub.tunnel_directions(room), warning]


def check_machines(room: Room) -> Iterator[Finding]:
    if not room.starts_triton:
        yield Finding(WARN, "GPU", f"not checked: someone else runs {room.triton_url}")
    elif room.settings.track == "cpu":
        yield Finding(OK, "GPU", "none is needed")
    else:
        yield Finding(WARN, "GPU", "not checked: the embedded Triton may be using the CPU")
    yield check_memory(psutil.virtual_memory().total / 1e9, room)


def reach(room: Room) -> contextlib.AbstractContextManager[Desk]:
    return contextlib.nullcontext(Desk(room))


def where_work_is(room: Room) -> str:
    return str(room.folder / "seats")


def stop(room: Room) -> None:
    _end(members(room, "hub"))
    _end(members(room, "triton"))


def is_running(room: Room) -> bool:
    return bool(members(room, "hub") or members(room, "triton"))


def running_seats(room: Room) -> set[str]:
    return set(filter(None, map(login_of, members(room, "hub"))))


def stop_seats(room: Room, logins: list[str]) -> None:
    _end([process for process in members(room, "hub") if login_of(process) in logins])


def members(room: Room, role: str) -> list[psutil.Process]:
    """The processes of the shared "triton", or of the "hub" and its seats."""

    def belongs(environment: dict[str, str]) -> bool:
        room_id, _, its_role = environment.get(MARK, "").partition(":")
        # By the folder too, since a damaged class.json cannot tell its id.
        in_folder = environment.get("TRITONLAB_CLASS") == str(room.folder)
        in_a_seat = Path(environment.get("HOME", "")).parent == room.folder / "seats"
        return its_role == role and (room_id == room.id or in_folder or in_a_seat)

    return [
        process
        for process in psutil.process_iter(["environ"])
        if belongs(process.info["environ"] or {}) and process.pid != os.getpid()
    ]


def login_of(process: psutil.Process) -> str:
    return str((process.info["environ"] or {}).get("JUPYTERHUB_USER", ""))


def _start_triton(room: Room) -> None:
    print("Starting the shared Triton...", flush=True)
    settings, port = room.settings, room.triton_url.rpartition(":")[2]
    share = ["tritonlab", "share", str(room.folder / "triton"), f"--http-port={port}"]
    share += [f"--track={settings.track}", f"--config-name={settings.config_name}"]
    _launch(room, "triton", share, lambda: _triton_answers(room))


def _triton_answers(room: Room) -> bool:
    try:
        return bool(remote.RemoteServer(room.triton_url))
    except LabError:
        return False


def _path() -> str:
    return f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"


def _launch(room: Room, role: str, module: list[str], ready: Callable[[], bool]) -> None:
    from huggingface_hub.constants import HF_HOME

    environment = {
        **os.environ,
        MARK: f"{room.id}:{role}",
        "PATH": _path(),
        "TRITONLAB_CLASS": str(room.folder),
        "TRITONLAB_TURNS": os.environ.get("TRITONLAB_TURNS") or str(room.folder / "turns"),
        "TRITON_URL": room.triton_url,
        # Each seat has a home of its own, but all use the instructor's weights.
        "TRITONLAB_CACHE": str(cache_folder()),
        "HF_HOME": HF_HOME,
    }
    if room.starts_triton:
        for name in ("TRITON_GRPC_URL", "TRITON_METRICS_URL"):
            environment.pop(name, None)
    log = room.folder / f"{role}.log"
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *module],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=room.folder / "hub",
            env=environment,
            start_new_session=True,  # outlives this command and its terminal
        )
    deadline = time.monotonic() + START_SECONDS
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            ending = "\n".join(log.read_text("utf-8", errors="replace").splitlines()[-8:])
            raise LabError(
                f"The class's {role} did not start. {log} ends:\n{ending}\n"
                "Correct that and run `class up` again, or `class down` to stop the rest."
            )
        time.sleep(0.3)


def _end(processes: list[psutil.Process]) -> None:
    """Ask the topmost to stop, so that each can clean up after its own; then insist."""
    topmost = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            topmost += [] if process.parent() in processes else [process]
    for some, how, seconds in [
        (topmost, "terminate", 60),
        (processes, "terminate", 10),
        (processes, "kill", 10),
    ]:
        for process in some:
            with contextlib.suppress(psutil.Error):
                getattr(process, how)()
        deadline = time.monotonic() + seconds
        while any(map(is_alive, some)) and time.monotonic() < deadline:
            time.sleep(0.1)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
