"""kubectl and helm, held to the context and the namespace that the instructor named."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab.classroom.room import Room
from tritonlab.server.network import LOOPBACK

PART = "tritonlab/part"  # the label that tells the class's pods apart
TRITON = "app.kubernetes.io/instance=class-triton"


def program(name: str) -> str:
    path = f"{os.environ.get('PATH', os.defpath)}:{Path(sys.executable).parent}"  # our own helm
    if found := shutil.which(name, path=path):
        return found
    raise LabError(f"A class on a cluster needs {name}. Install it: see docs/cluster-class.md.")


def command(room: Room, *arguments: str) -> list[str]:
    where = [f"--context={room.settings.context}", f"--namespace={room.settings.namespace}"]
    return [program("kubectl"), *where, *arguments]


def shown(room: Room, arguments: str) -> str:
    """A command for the instructor to type."""
    return f"{shlex.join(['kubectl', *command(room)[1:]])} {arguments}"


def contexts() -> list[str]:
    return _run([program("kubectl"), "config", "get-contexts", "--output=name"]).splitlines()


def kubectl(room: Room, *arguments: str, send: str = "") -> str:
    return _run(command(room, *arguments), send)


def helm(room: Room, *arguments: str) -> str:
    where = [f"--kube-context={room.settings.context}", f"--namespace={room.settings.namespace}"]
    return _run([program("helm"), *arguments, *where])


def get(room: Room, *arguments: str) -> list[dict[str, Any]]:
    """The objects of a kind, or the one of a name if it exists."""
    options = ["--ignore-not-found", "--output=json", "--request-timeout=60s"]
    found = json.loads(kubectl(room, "get", *arguments, *options) or '{"items": []}')
    return list(found.get("items", [found]))


@contextlib.contextmanager
def forwarded(room: Room, target: str, port: int) -> Iterator[int]:
    """A port on loopback that leads to this one in the cluster, or 0 if its pod does not run."""
    words = ["port-forward", f"--address={LOOPBACK}", "--pod-running-timeout=1s", target]
    with subprocess.Popen(
        command(room, *words, f":{port}"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as tunnel:
        try:
            assert tunnel.stdout
            opened = re.search(r":(\d+) ->", tunnel.stdout.readline())
            # It prints a line for each connection, and would stall if nobody read them.
            reader = threading.Thread(target=tunnel.stdout.read, daemon=True)
            reader.start()
            yield int(opened[1]) if opened else 0
        finally:
            tunnel.kill()


def _run(words: list[str], send: str = "") -> str:
    # These would take helm to another cluster than the context's.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HELM_KUBE")}
    done = subprocess.run(
        words, input=send, capture_output=True, encoding="utf-8", errors="replace", env=environment
    )
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if not re.match(r"[EWI]\d{4} ", line)]
        said = "\n".join(lines).strip()[-2000:]
        raise LabError(f"{Path(words[0]).name} failed: {said}\nCorrect that, and try again.")
    return done.stdout
