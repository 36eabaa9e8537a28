"""`tritonserver`, in the course's terminals: the real program, with the learner's own flags.

It adds only what the wheel's copy needs: its backends and libraries, plain paths, and loopback.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tritonlab import LabError
from tritonlab.server import binaries, process
from tritonlab.server.triton_flags import check_terminal_flags
from tritonlab.weights.tracks import load_track, own_track
from tritonlab_tools.repository import is_plain

_REPOSITORY_FLAGS = ("--model-repository", "--model-store")


def _with_plain_repositories(flags: list[str], run: Path) -> list[str]:
    """A Python model cannot start below a space or an accent, so such a repository gets a link."""

    def plain(folder: str, position: int) -> str:
        path = Path(folder).absolute()
        if not folder or not path.is_dir() or is_plain(str(path)):
            return folder
        link = run / f"repository-{position}"
        link.symlink_to(path)
        return str(link)

    changed = list(flags)
    for position, flag in enumerate(flags):
        name, equals, value = flag.partition("=")
        if equals and name in _REPOSITORY_FLAGS:
            changed[position] = f"{name}={plain(value, position)}"
        elif position and flags[position - 1] in _REPOSITORY_FLAGS:
            changed[position] = plain(flag, position)
    return changed


def run_tritonserver(flags: list[str]) -> int:
    """Returns Triton's exit status. It ends with Ctrl+C, or when its terminal or kernel does."""
    check_terminal_flags(flags)
    gpu, parent = own_track(load_track()).uses_gpu(), os.getppid()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    run = binaries.make_run_folder([])
    flags = _with_plain_repositories(flags, run)
    command = [f"{run}/tritonserver", *flags, *process.fixed_flags(run)]
    supervisor = process.supervised(run, command, gpu=gpu, output=None)
    with contextlib.suppress(KeyboardInterrupt):
        while supervisor.poll() is None and os.getppid() == parent:
            time.sleep(0.1)
    with contextlib.suppress(KeyboardInterrupt, subprocess.TimeoutExpired):
        supervisor.communicate(b"stop", timeout=30)
    return supervisor.returncode or 0


if __name__ == "__main__":
    try:
        sys.exit(run_tritonserver(sys.argv[1:]))
    except LabError as error:
        sys.exit(f"tritonserver: {error}")
