"""The Secret in which the hub finds class.json, with the passwords, and any TLS key."""

import base64
import contextlib
import hashlib
import json
import time

from tritonlab import LabError
from tritonlab.classroom.kubernetes.kubectl import PART, kubectl
from tritonlab.classroom.room import CERTIFICATE, STATE, TLS_KEY, Room

NAME = "class-seats"
PATIENCE_SECONDS = 180


def write(room: Room) -> None:
    """From the room as it was last saved. Not through Helm, whose history would keep it."""
    names = [STATE, *([CERTIFICATE, TLS_KEY] if room.settings.tls else [])]
    data = {name: base64.b64encode((room.folder / name).read_bytes()).decode() for name in names}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME}, "data": data}
    options = ["--server-side", "--force-conflicts", "--filename=-"]
    kubectl(room, "apply", *options, send=json.dumps(secret))


def await_hub(room: Room) -> None:
    """Return when the running hub sees what `write` wrote."""
    checksum = hashlib.sha256((room.folder / STATE).read_bytes()).hexdigest()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(LabError):
            if checksum in kubectl(
                room, "exec", "deploy/class-hub", "--", "sha256sum", f"/class/{STATE}"
            ):
                return
            # The kubelet refreshes a mounted Secret once a minute, or when the pod changes.
            nudge = f"tritonlab/refreshed={time.time()}"
            kubectl(room, "annotate", "pods", f"--selector={PART}=hub", "--overwrite", nudge)
        time.sleep(1)
    raise LabError("The hub has not seen the new list of seats. Run `class up`.")
