"""Run code in a seat through the hub, as a browser does."""

import json
import uuid

import requests
import websocket

from tritonlab.classroom.room import Room
from tritonlab.errors import LabError

PATIENCE_SECONDS = 1800  # for one cell: longer counts as stuck


class Kernel:
    def __init__(self, room: Room, login: str) -> None:
        self._headers = {"Authorization": f"token {room.token}"}
        kernels = f"{room.url}user/{login}/api/kernels"
        started = requests.post(kernels, headers=self._headers, timeout=PATIENCE_SECONDS)
        started.raise_for_status()
        self._url = f"{kernels}/{started.json()['id']}"
        self._socket = websocket.create_connection(
            f"ws{self._url.removeprefix('http')}/channels",
            header=self._headers,
            timeout=PATIENCE_SECONDS,
        )

    def send(self, code: str) -> str:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
        content = {"code": code, "silent": False}
        request = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        self._socket.send(json.dumps({**request, "channel": "shell"}))
        return header["msg_id"]

    def run(self, code: str) -> str:
        """What the code prints."""
        ours, printed = self.send(code), ""
        while True:
            message = json.loads(self._socket.recv())
            content = message["content"]
            if content.get("execution_state") in ("restarting", "dead"):
                raise LabError("its kernel died")
            if message["parent_header"].get("msg_id") != ours:
                continue
            if "ename" in content:
                raise LabError(f"{content['ename']}: {content['evalue']}")
            if content.get("name") == "stdout":
                printed += content["text"]
            if content.get("execution_state") == "idle":
                return printed

    def close(self) -> None:
        self._socket.close()
        requests.delete(self._url, headers=self._headers, timeout=PATIENCE_SECONDS)
