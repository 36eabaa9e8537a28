"""The program in the desk's pod. It takes a task's name, reads its request, and prints JSON."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from tritonlab import LabError
from tritonlab.classroom import server_checks
from tritonlab.classroom.desk import Desk
from tritonlab.classroom.findings import FAIL, OK, SIZES, WARN, Finding
from tritonlab.classroom.kubernetes.remote_desk import END
from tritonlab.classroom.room import Room, Seat, Settings
from tritonlab.sharing import replica_turns

FILES, QUEUE, REPLICAS = Path("/files"), "class-turns:8000", "class-triton-pods:8000"


def prepare(desk: Desk) -> None:
    settings = desk.room.settings
    share = [
        "share",
        str(FILES / "shared"),
        "--prepare-only",
        f"--config-name={settings.config_name}",
    ]
    for words in (["fetch"], share):
        command = ["tritonlab", *words, f"--track={settings.track}"]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            sys.exit(1)


def pack(desk: Desk, logins: list[str]) -> None:
    """A tar of the zips. One at a time is on the pod's own disk."""
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as stream:
        for login in logins:
            with tempfile.TemporaryDirectory() as folder:
                desk.pack([login], Path(folder))
                for made in Path(folder).iterdir():
                    stream.add(made, made.name)
        stream.addfile(tarfile.TarInfo(END))


def load_tests(desk: Desk) -> str:
    try:
        queue = replica_turns.describe(QUEUE)
    except LabError as error:
        return str(error)
    testing = "; ".join(queue["testing"]) or "none"
    return f"Load tests on {queue['replicas']} replica(s): {testing}; {queue['waiting']} waiting."


def check(desk: Desk) -> list[dict[str, str]]:
    room = desk.room
    findings = [
        _check_policy(room),
        _check_disk(room),
        desk.check_weights(),
        *_check_replicas(room),
    ]
    return list(map(asdict, findings))


def _check_policy(room: Room) -> Finding:
    """The hub's pod lets anyone in at one port, and only seats at the other."""

    def connects(host: str, port: int) -> bool:
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=3):
            return True
        return False

    if not connects("class", room.settings.port):
        return Finding(WARN, "NetworkPolicy", "not checked: the hub does not answer")
    if connects("class-hub", 8081):
        detail = (
            "it is not enforced, so a seat can connect to any pod, node or cloud service. "
            "Files and logins stay apart. For people whom you do not know, have it turned on."
        )
        return Finding(WARN, "NetworkPolicy", detail)
    return Finding(OK, "NetworkPolicy", "it is enforced: a forbidden connection failed")


def _check_disk(room: Room) -> Finding:
    free, wanted = shutil.disk_usage(FILES).free / 1e9, len(room.seats) * SIZES["seat_disk_gb"]
    detail = f"{free:,.0f} GB are free; {len(room.seats)} seat(s) may need {wanted:,.0f} GB"
    if free < wanted:
        return Finding(WARN, "disk", f"{detail}. Raise files.size, or leave out lesson 09.")
    return Finding(OK, "disk", detail)


def _check_replicas(room: Room) -> Iterator[Finding]:
    """All that the first replica says, and whatever is wrong with the others."""
    from tritonlab.sharing.queue_server import find_replicas  # slow, and `status` must be quick

    replicas, wanted = find_replicas([REPLICAS]), room.settings.replicas
    detail = f"{len(replicas)} of {wanted} are ready"
    if len(replicas) < wanted:
        yield Finding(FAIL, "replicas", f"{detail}. Run `class up`, which says why.")
    else:
        yield Finding(OK, "replicas", f"{detail}, and each is sent the requests below")
    for replica in replicas:
        for finding in server_checks.check_server(replace(room, triton_url=replica)):
            if finding.verdict != OK:
                yield replace(finding, subject=f"{finding.subject} at {replica}")
            elif replica == replicas[0]:
                yield finding
    try:
        known = replica_turns.describe(QUEUE)["replicas"]
        yield Finding(OK if known else FAIL, "turns", f"the queue knows {known} replica(s)")
    except LabError as error:
        yield Finding(FAIL, "turns", str(error))


def main() -> None:
    request = json.load(sys.stdin)
    settings = TypeAdapter(Settings).validate_python(request["settings"])
    desk = Desk(Room(FILES, settings, [Seat(login, password="") for login in request["logins"]]))
    tasks = (prepare, pack, load_tests, check, Desk.progress, Desk.put_away)
    task = next(each for each in tasks if each.__name__ == sys.argv[1])
    try:
        answer = task(desk, *request["arguments"])
    except (LabError, OSError) as error:
        sys.exit(str(error))
    if task not in (prepare, pack):
        print(json.dumps(answer))


if __name__ == "__main__":
    main()
