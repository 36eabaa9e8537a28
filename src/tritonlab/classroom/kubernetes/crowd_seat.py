"""What a scripted seat's pod runs in place of JupyterLab, for `./lab bench crowd`.

It has no kernel, and imports little, so that hundreds fit on one machine.
"""

import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import requests

from tritonlab.sharing import replica_turns

PREFIX = "crowd."  # no learner's login has a dot
MODEL, REQUESTS = "fasttext-language-identification", 20


def load_test() -> dict[str, Any]:
    """Take a turn. The replica's own counter tells whether anyone else had it too."""
    asked, label = time.monotonic(), f"{os.environ['JUPYTERHUB_USER']} is testing {MODEL}"
    with replica_turns.turn(os.environ[replica_turns.VARIABLE], label, lambda why: None) as replica:
        waited, url = time.monotonic() - asked, f"http://{replica}/v2/models/{MODEL}"
        shape = (
            [1, 1] if requests.get(f"{url}/config", timeout=60).json()["max_batch_size"] else [1]
        )
        text: Any = {
            "name": "INPUT_TEXT",
            "datatype": "BYTES",
            "shape": shape,
            "data": ["Good morning."],
        }
        before = _answered(url)
        for _ in range(REQUESTS):
            requests.post(f"{url}/infer", json={"inputs": [text]}, timeout=60).raise_for_status()
            time.sleep(0.02)  # also because Triton counts a request just after it has answered
        others = _answered(url) - before - REQUESTS
    return {"replica": replica, "waited": waited, "others": max(0, others)}


def _answered(url: str) -> int:
    versions = requests.get(f"{url}/stats", timeout=60).json()["model_stats"]
    return sum(version["inference_stats"]["success"]["count"] for version in versions)


class Seat(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._answer({"seat": os.environ["JUPYTERHUB_USER"]})

    def do_POST(self) -> None:
        """Store the files that it is sent, and run some load tests."""
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        workspace = Path(os.environ["TRITONLAB_WORKSPACE"])
        workspace.mkdir(exist_ok=True)
        for name, content in order["files"].items():
            (workspace / Path(name).name).write_text(json.dumps(content), encoding="utf-8")
        self._answer([load_test() for _ in range(min(order["tests"], 10))])

    def _answer(self, content: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("0.0.0.0", 8888), Seat).serve_forever()
