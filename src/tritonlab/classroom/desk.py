"""What the instructor's commands do where the seats' folders and the shared Triton are."""

import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tritonlab import LabError
from tritonlab.classroom import hub, server_checks
from tritonlab.classroom.findings import FAIL, OK, Finding
from tritonlab.classroom.room import Room
from tritonlab.course.progress import read_progress
from tritonlab.sharing import turns

Progress = dict[str, dict[str, str] | None]  # by login; None if the seat's file is unreadable
_REMADE = ("workspace/scratch", "__pycache__", ".ipynb_checkpoints")


class Desk:
    """That place is this machine. On a cluster it is a pod, which runs this same code."""

    def __init__(self, room: Room) -> None:
        self.room = room

    def progress(self, logins: list[str]) -> Progress:
        table: Progress = {}
        for login in logins:
            try:
                table[login] = read_progress(self.room.workspace(login))
            except LabError:  # one seat's trouble must not hide the rest
                table[login] = None
        return table

    def pack(self, logins: list[str], folder: Path) -> None:
        """Write LOGIN.zip into `folder`, for each of these seats that was used."""
        for login in logins:
            if self.room.home(login).exists():
                _zip(self.room.home(login), folder / f"{login}.zip")

    def put_away(self, logins: list[str], export: str) -> None:
        """Move these seats' folders into the export of this name."""
        folder = self.room.folder / "exports" / export
        for login in logins:
            if self.room.home(login).exists():
                try:
                    (folder / "seats").mkdir(parents=True, exist_ok=True)
                    self.room.home(login).rename(folder / "seats" / login)
                except OSError as error:
                    raise LabError(
                        f"Cannot move {login}'s folder into {folder}: {error.strerror}. "
                        "It and the seats after it are as they were. Correct that, and try again."
                    ) from None

    def drop(self, logins: list[str]) -> None:
        """Store the room, which no longer has these seats, and end their sessions."""
        self.room.save()
        hub.forget(self.room, logins)

    def load_tests(self) -> str:
        """Who has a turn. Empty if nobody has."""
        queue = list(turns.queue(self.room.folder / "turns").values())
        return f"Load test: {queue[0]}; {len(queue) - 1} waiting." if queue else ""

    def check(self) -> Iterator[Finding]:
        yield self.check_weights()
        yield from server_checks.check_server(self.room)

    def check_weights(self) -> Finding:
        track = self.room.settings.track if self.room.starts_triton else "cpu"
        done = self._tritonlab("fetch", "--check", f"--track={track}")
        said = (done.stderr if done.returncode else done.stdout).strip().removeprefix("tritonlab: ")
        return Finding(FAIL if done.returncode else OK, "weights", said)

    def _tritonlab(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a command where the seats' weights are."""
        command = [sys.executable, "-P", "-m", "tritonlab", *arguments]
        return subprocess.run(command, capture_output=True, text=True)


def _zip(home: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in _work(home):
            name = os.fsencode(file.relative_to(home.parent)).decode(errors="backslashreplace")
            try:
                archive.write(file, name)
            except FileNotFoundError:
                continue  # the learner is still at work


def _work(home: Path) -> Iterator[Path]:
    """Plain files only: a link could lead to another seat, or to the passwords."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, files in os.walk(home, onerror=fail):
        here = Path(parent)
        folders[:] = [
            name
            for name in sorted(folders)
            if not (here == home and name.startswith("."))  # programs' settings and caches
            and not any((here / name).match(pattern) for pattern in _REMADE)
        ]
        yield from (f for f in map(here.joinpath, files) if f.is_file() and not f.is_symlink())
