"""Talk to a class's running JupyterHub."""

import time
from pathlib import Path
from typing import Any

import requests

from tritonlab import LabError
from tritonlab.classroom.room import Room
from tritonlab.server.network import LOOPBACK
from tritonlab_tools.client.addresses import bypass_proxy

PATIENCE_SECONDS = 600
CALLS_AT_ONCE = 16


def ask(room: Room, method: str, path: str) -> requests.Response:
    bypass_proxy(LOOPBACK)
    url = f"http://{LOOPBACK}:{room.api_port}/hub/api/{path}"
    headers = {"Authorization": f"token {room.token}"}
    try:
        return requests.request(method, url, headers=headers, timeout=120)
    except requests.RequestException:
        raise LabError("The hub does not answer. Run `class up`.") from None


def is_up(room: Room) -> bool:
    try:
        return bool(room.api_port) and ask(room, "GET", "proxy").ok
    except LabError:
        return False


def configure_in_container(room: Room, c: Any, name: str) -> None:
    """For a hub that its seats know by this name."""
    c.JupyterHub.bind_url = f"{room.scheme}://0.0.0.0:8000"
    c.JupyterHub.hub_bind_url = "http://0.0.0.0:8081"
    c.JupyterHub.hub_connect_url = f"http://{name}:8081"
    # A killed hub leaves this file, and the next would kill whatever has that number now: itself.
    Path("jupyterhub-proxy.pid").unlink(missing_ok=True)


def tunnel_directions(room: Room) -> list[str]:
    """For a hub on this host."""
    tunnel = f"{room.settings.port}:{LOOPBACK}:{room.settings.port}"
    line = f"From another machine, first: ssh -N -L {tunnel} USER@THIS-HOST"
    return [] if room.settings.tls else [line]


def start_seat(room: Room, login: str) -> None:
    """What a login does, for a rehearsal."""
    ask(room, "POST", f"users/{login}")
    ask(room, "POST", f"users/{login}/server")
    if not _settled(room, login).get("server"):
        raise LabError(f"{login} did not start. The cause is in the hub's log.")


def stop_seat(room: Room, login: str) -> None:
    _settled(room, login)
    ask(room, "DELETE", f"users/{login}/server")
    if _settled(room, login).get("server"):
        raise LabError(f"{login} did not stop, so nothing was changed. Try again.")


def forget(room: Room, logins: list[str]) -> None:
    """End these seats' sessions for good, so that they never open a later seat of that name."""
    if is_up(room):
        for login in logins:
            ask(room, "DELETE", f"users/{login}")
    elif (database := room.folder / "hub/jupyterhub.sqlite").exists():
        from jupyterhub import orm
        from sqlalchemy import URL, create_engine
        from sqlalchemy.orm import Session

        with Session(create_engine(URL.create("sqlite", database=str(database)))) as session:
            for user in filter(None, (orm.User.find(session, login) for login in logins)):
                session.delete(user)
            session.commit()


def _settled(room: Room, login: str) -> dict[str, Any]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (user := ask(room, "GET", f"users/{login}").json()).get("pending"):
        if time.monotonic() > deadline:
            raise LabError(f"{login} is stuck in its {user['pending']}. Run `class down`.")
        time.sleep(1)
    return dict(user)
