"""Run code in a seat through the hub, as a browser does."""

import contextlib
import json
import uuid
from collections.abc import Generator
from typing import Any

import requests
import websocket

from tritonlab import LabError
from tritonlab.classroom.room import Room

PATIENCE_SECONDS = 1800  # for one cell: longer counts as stuck


class Kernel:
    def __init__(self, room: Room, login: str) -> None:
        self._headers = {"Authorization": f"token {room.token}"}
        kernels = f"{room.url}user/{login}/api/kernels"
        started = requests.post(kernels, headers=self._headers, timeout=PATIENCE_SECONDS)
        if not started.ok:
            raise LabError(f"{login} could not start a kernel. Try fewer --seats.")
        self._url = f"{kernels}/{started.json()['id']}"

    def start(self, code: str) -> None:
        """Return as soon as the code is running."""
        with contextlib.closing(self._replies(code)) as replies:
            next(reply for reply in replies if "code" in reply)

    def run(self, code: str) -> str:
        """What the code prints."""
        printed = ""
        for reply in self._replies(code):
            if "ename" in reply:
                raise LabError(f"{reply['ename']}: {reply['evalue']}")
            if reply.get("name") == "stdout":
                printed += reply["text"]
        return printed

    def close(self) -> None:
        requests.delete(self._url, headers=self._headers, timeout=PATIENCE_SECONDS)

    def _replies(self, code: str) -> Generator[dict[str, Any], None, None]:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
        request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        url = f"ws{self._url.removeprefix('http')}/channels"
        try:
            # A connection for each cell: Jupyter closes one that nobody is reading.
            socket = websocket.create_connection(url, PATIENCE_SECONDS, header=self._headers)
            with contextlib.closing(socket):
                socket.send(json.dumps({**request, "content": {"code": code, "silent": False}}))
                while True:
                    message = json.loads(socket.recv())
                    state = message["content"].get("execution_state")
                    if state in ("restarting", "dead"):
                        raise LabError("A seat's kernel died. Try fewer --seats.")
                    if message["parent_header"].get("msg_id") == header["msg_id"]:
                        if state == "idle":
                            return
                        yield message["content"]
        except (websocket.WebSocketException, OSError, ValueError):
            raise LabError("A seat stopped answering. Try fewer --seats.") from None
