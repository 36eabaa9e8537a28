"""Wait for the class's pods, and say why one does not start."""

import contextlib
import sys
import time
from typing import Any

from tritonlab import LabError
from tritonlab.classroom.kubernetes.kubectl import get, kubectl, shown
from tritonlab.classroom.room import Room

START_SECONDS = 1800  # a node's first pull of NVIDIA's image is slow
_NO_IMAGE = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def await_ready(room: Room, selector: str, count: int = 1) -> list[str]:
    """The names of the pods with these labels, once `count` are ready."""
    deadline = time.monotonic() + START_SECONDS
    told: set[str] = set()
    while True:
        pods = [pod for pod in get(room, "pods", f"--selector={selector}") if is_live(pod)]
        if len(ready := [pod["metadata"]["name"] for pod in pods if is_ready(pod)]) >= count:
            return ready
        reasons = {_why_not(room, pod) for pod in pods} if pods else _refusals(room)
        for reason in reasons - told - {""}:
            advice = "If that lasts, press Ctrl+C, and see docs/cluster-class.md."
            print(f"Waiting: {reason}\n  {advice}", file=sys.stderr, flush=True)
        told |= reasons
        if time.monotonic() > deadline:
            raise LabError(
                f"After {START_SECONDS // 60} minutes, {len(ready)} of {count} pod(s) are ready. "
                f"See why with: {shown(room, f'describe pods --selector {selector}')}"
            )
        time.sleep(1)


def is_live(pod: dict[str, Any]) -> bool:
    ended = pod["status"].get("phase") in ("Failed", "Succeeded")
    return not ended and "deletionTimestamp" not in pod["metadata"]


def is_ready(pod: dict[str, Any]) -> bool:
    conditions = pod["status"].get("conditions", [])
    return is_live(pod) and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


def _why_not(room: Room, pod: dict[str, Any]) -> str:
    """Raises if waiting will not help."""
    name, status = pod["metadata"]["name"], pod["status"]
    again = "Correct that, then run `class down` and `class up`."
    for each in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
        reason = each["state"].get("waiting", {}).get("reason")
        if reason in _NO_IMAGE:
            raise LabError(
                f"The cluster cannot pull {each['image']}. Check its name, that it was pushed, "
                f"and imagePullSecrets. {again}"
            )
        if reason == "CrashLoopBackOff":
            ending = str(each.get("lastState", {}).get("terminated", {}).get("reason"))
            with contextlib.suppress(LabError):
                ending += ":\n" + kubectl(room, "logs", name, "-c", each["name"], "--tail=12")
            raise LabError(f"{name} keeps stopping, with {ending.strip()}\n{again}")
    unplaced = (c for c in status.get("conditions", []) if c.get("reason") == "Unschedulable")
    return next((each["message"].partition(" preemption:")[0] for each in unplaced), "")


def _refusals(room: Room) -> set[str]:
    """Why a pod was not even made, such as a quota."""
    conditions = (
        c for each in get(room, "deployments") for c in each["status"].get("conditions", [])
    )
    return {each["message"] for each in conditions if each["type"] == "ReplicaFailure"}
