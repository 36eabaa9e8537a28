"""Runs one Triton server and cleans up after it, however its owner ends.

A program of its own, so that it outlives a killed kernel:

    python supervisor.py OWNER_PID RUN_FOLDER COMMAND...

It stops the server when its standard input closes, its owner dies, or it gets SIGTERM.
"""

import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

GRACE_SECONDS = 5  # an idle server needs 3 to finalize its models and delete unpacked environments
PR_SET_PDEATHSIG = 1


def remove_files(run: Path) -> None:
    """Delete a server's run folder, and its shared memory, which is named after that folder."""
    for region in Path("/dev/shm").glob(f"{run.name}_*"):
        region.unlink(missing_ok=True)
    shutil.rmtree(run, ignore_errors=True)


def die_with_supervisor() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def is_wanted(server: subprocess.Popen[bytes], owner: int) -> bool:
    told_to_stop = select.select([sys.stdin], [], [], 0.1)[0]
    # The pipe alone is not enough: a forked child of the owner would hold it open.
    return not told_to_stop and server.poll() is None and os.getppid() == owner


def openmp_files(server: subprocess.Popen[bytes]) -> set[Path]:
    """PyTorch's OpenMP keeps a file for each process, and deletes it only on a clean exit."""
    files = set()
    for file in Path("/dev/shm").glob("__KMP_REGISTERED_LIB_*"):  # ends in PID_UID
        with contextlib.suppress(OSError, ValueError):
            if os.getpgid(int(file.name.split("_")[-2])) == server.pid:
                files.add(file)
    return files


def unpacked_environments(server: subprocess.Popen[bytes]) -> set[bytes]:
    """Where this server unpacked its models' archives. It deletes them only on a clean exit."""
    folders = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getpgid(int(process.name)) == server.pid:
                variables = (process / "environ").read_bytes()
                folders.update(re.findall(rb"LD_LIBRARY_PATH=(/tmp/python_env_\w{6})/", variables))
    return folders


def stop(server: subprocess.Popen[bytes]) -> None:
    environments = unpacked_environments(server)
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)  # the models' processes are in this group too
    server.wait()
    for folder in environments:
        shutil.rmtree(folder, ignore_errors=True)


def main(owner: int, run: Path, command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    leftovers: set[Path] = set()
    try:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, process_group=0, preexec_fn=die_with_supervisor
        )
        try:
            while is_wanted(server, owner):
                leftovers |= openmp_files(server)  # now, because a model can crash at any time
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            leftovers |= openmp_files(server)
            stop(server)
    finally:
        remove_files(run)
        for file in leftovers:
            file.unlink(missing_ok=True)
    return server.returncode


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
