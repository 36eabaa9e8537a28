"""Becomes a command that ends when its owner does, or when its time is up:

    python leash.py OWNER_PID SECONDS COMMAND...

Without it, a killed kernel's perf_analyzer would go on loading the server.
"""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1


def prefix(seconds: int = 0) -> list[str]:
    """What to put before a command. With 0 seconds it has no time limit."""
    return [sys.executable, "-I", __file__, str(os.getpid()), str(seconds)]


if __name__ == "__main__":
    owner, seconds, *command = sys.argv[1:]
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.alarm(int(seconds))  # both outlast the exec
    if os.getppid() == int(owner):
        os.execv(command[0], command)
