"""The desk of a class on a cluster. Its work is done by desk_pod.py, through `kubectl exec`."""

import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from tritonlab import LabError
from tritonlab.classroom import hub
from tritonlab.classroom.desk import Desk, Progress
from tritonlab.classroom.findings import Finding
from tritonlab.classroom.kubernetes import kubectl, secret
from tritonlab.classroom.room import Room

END = "end"  # the last name in a stream of zips, so that one that was cut short is noticed


class RemoteDesk(Desk):
    def __init__(self, room: Room, pod: str, class_runs: bool) -> None:
        super().__init__(room)
        self._pod, self._class_runs = pod, class_runs

    def prepare(self) -> None:
        """Fetch the weights, and write the shared Triton's repository."""
        self._call("prepare", output=None)

    def progress(self, logins: list[str]) -> Progress:
        return dict(self._ask("progress", logins))

    def pack(self, logins: list[str], folder: Path) -> None:
        with tempfile.TemporaryFile(dir=folder) as stream:
            self._call("pack", logins, output=stream)
            stream.seek(0)
            try:
                with tarfile.open(fileobj=stream, mode="r:") as zips:
                    zips.getmember(END)
                    wanted = {f"{login}.zip" for login in logins}
                    zips.extractall(folder, [z for z in zips if z.name in wanted], filter="data")
            except (tarfile.TarError, KeyError):
                raise LabError(
                    "The export was cut short. No seat's work was changed. Try again."
                ) from None

    def put_away(self, logins: list[str], export: str) -> None:
        self._ask("put_away", logins, export)

    def drop(self, logins: list[str]) -> None:
        hub_is_up = hub.is_up(self.room)
        if self._class_runs and not hub_is_up:
            raise LabError(
                "They are exported and reset, but the hub does not answer, so their sessions "
                "cannot be ended. Run `class up` or `class down`, then remove them again."
            )
        self.room.save()
        if hub_is_up:  # or else `down` has ended every session
            secret.write(self.room)
            secret.await_hub(self.room)
            hub.forget(self.room, logins)

    def load_tests(self) -> str:
        return str(self._ask("load_tests")) if self._class_runs else ""

    def check(self) -> Iterator[Finding]:
        return (Finding(**each) for each in self._ask("check"))

    def _ask(self, task: str, *arguments: Any) -> Any:
        try:
            return json.loads(self._call(task, *arguments))
        except ValueError:
            raise LabError("The desk's answer was cut short on its way here. Try again.") from None

    def _call(
        self,
        task: str,
        *arguments: Any,
        output: IO[bytes] | int | None = subprocess.PIPE,
    ) -> bytes:
        """With no `output`, the instructor sees all that it prints. No password goes along."""
        logins = [seat.login for seat in self.room.seats]
        request = {"settings": asdict(self.room.settings), "logins": logins, "arguments": arguments}
        program = ["python", "-m", "tritonlab.classroom.kubernetes.desk_pod", task]
        done = subprocess.run(
            kubectl.command(self.room, "exec", "-i", self._pod, "-c", "desk", "--", *program),
            input=json.dumps(request).encode(),
            stdout=output,
            stderr=None if output is None else subprocess.PIPE,
        )
        if done.returncode:
            said = (done.stderr or b"the cause is above.").decode(errors="replace")
            said = said.partition("command terminated with")[0].strip()[-2000:]
            raise LabError(
                f"In the cluster, `{task}` failed: {said or 'it was stopped. Try again.'}"
            )
        return done.stdout
