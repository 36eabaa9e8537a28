"""Show a command line, run it, and show what it prints."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tritonlab import LabError

MOST_SECONDS = 3600


class Terminal:
    """There is no shell: a line is one program and its arguments, quoted as for a shell."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._environment["PATH"] += f":{Path(sys.executable).parent}"  # the course's own helm
        self._lacks = ""

    def available(self) -> bool:
        """If not, it prints what to install or to set."""
        if self._lacks:
            print(f"Skipped: {self._lacks}")
        return not self._lacks

    def run(self, line: str, *, check: bool = True, last: int = 40, containing: str = "") -> None:
        """Print the command, and the `last` lines of its output that have this text in them."""
        print("$", line, flush=True)
        done = self._run(line)
        if check and done.returncode:
            raise LabError(
                f"That command failed, with status {done.returncode}:\n{done.stdout[-3000:]}"
            )
        lines = [each.rstrip() for each in done.stdout.splitlines() if containing in each]
        for each in lines[-last:] if last else []:
            print(each)

    def read(self, line: str) -> str:
        """The command's output, with nothing printed."""
        done = self._run(line, errors=subprocess.PIPE)
        if done.returncode:
            raise LabError(f"`{line}` failed:\n{(done.stderr + done.stdout)[-3000:]}")
        return done.stdout.strip()

    def until(self, what: str, has_happened: Callable[[], object], seconds: float = 180) -> None:
        began = time.monotonic()
        while not has_happened():
            if time.monotonic() - began > seconds:
                raise LabError(f"After {seconds:g} s, this has not happened: {what}. Read the log.")
            time.sleep(1)
        print(f"After {time.monotonic() - began:.0f} s: {what}.")

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self._environment["PATH"]) is not None

    def _succeeds(self, line: str) -> bool:
        return self._run(line).returncode == 0

    def _run(self, line: str, errors: int = subprocess.STDOUT) -> subprocess.CompletedProcess[str]:
        if self._lacks:
            raise LabError(self._lacks)
        try:
            return subprocess.run(
                shlex.split(line),
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
                timeout=MOST_SECONDS,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise LabError(
                f"Cannot run `{line}`: {error}. Check its spelling and quotes."
            ) from None
