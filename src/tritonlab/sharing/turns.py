"""A first-come, first-served queue among processes that share a folder.

Each process holds a lock on a numbered ticket file, and has its turn when no earlier ticket is
locked. The system frees a dead process's locks, so a killed kernel holds nobody up.
"""

import contextlib
import fcntl
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tritonlab import LabError

POLL_SECONDS = 0.1


@contextlib.contextmanager
def turn(
    folder: Path, label: str, patience: float, waiting: Callable[[list[str]], None]
) -> Iterator[None]:
    """Wait until everyone earlier is done, telling `waiting` the labels of those still ahead.

    A ticket that stays first for `patience` seconds belongs to a frozen process, and is removed.
    """
    while True:
        with _ticket(folder, label) as mine:
            _wait(mine, patience, waiting)
            if mine.exists():  # or else we were the frozen one, and must queue again
                yield
                return


def queue(folder: Path) -> dict[Path, str]:
    """The live tickets and their labels. The first has the turn."""
    live = {}
    for ticket in sorted(folder.glob("[0-9]*.ticket")):
        with contextlib.suppress(OSError):  # its owner has just finished
            if (label := _label(ticket)) is None:
                ticket.unlink()
            else:
                live[ticket] = label
    return live


def _label(ticket: Path) -> str | None:
    """None if nobody holds the ticket."""
    descriptor = os.open(ticket, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return None
    except BlockingIOError:
        text = os.read(descriptor, 200).decode("utf-8", errors="replace")
        return "".join(filter(str.isprintable, text))
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _ticket(folder: Path, label: str) -> Iterator[Path]:
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Locked before it gets its number, or someone could take it for a dead one.
            draft = folder / secrets.token_hex(4)
            file = held.enter_context(draft.open("x", encoding="utf-8"))
            held.callback(draft.unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_EX)
            print(label, end="", file=file, flush=True)
            with _one_at_a_time(folder):
                numbers = (path.name.partition("-")[0] for path in folder.glob("*.ticket"))
                last = max(map(int, filter(str.isdecimal, numbers)), default=0)
                mine = draft.rename(folder / f"{last + 1:09}-{draft.name}.ticket")
        except OSError as error:
            raise LabError(
                f"Cannot queue for a turn in {folder}: {error.strerror}. "
                "Set TRITONLAB_TURNS to a folder that everyone on this server can write to."
            ) from None
        held.callback(mine.unlink, missing_ok=True)
        yield mine


@contextlib.contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _wait(mine: Path, patience: float, waiting: Callable[[list[str]], None]) -> None:
    first, since = None, 0.0
    while ahead := {ticket: label for ticket, label in queue(mine.parent).items() if ticket < mine}:
        if min(ahead) != first:
            first, since = min(ahead), time.monotonic()
        elif time.monotonic() - since > patience:
            with contextlib.suppress(OSError):
                min(ahead).unlink()
        waiting(list(ahead.values()))
        time.sleep(POLL_SECONDS * min(len(ahead), 5))
