"""`tritonserver`, in the course's terminals: the real program, with the learner's own flags.

It adds only what the wheel's copy needs: where its backends and libraries are, and loopback.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

from tritonlab import LabError
from tritonlab.server import binaries, process
from tritonlab.server.triton_flags import check_terminal_flags
from tritonlab.weights.tracks import load_track, own_track


def run_tritonserver(flags: list[str]) -> int:
    """Returns Triton's exit status. It ends with Ctrl+C, or when its terminal or kernel does."""
    check_terminal_flags(flags)
    gpu, parent = own_track(load_track()).uses_gpu(), os.getppid()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    run = binaries.make_run_folder([])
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
