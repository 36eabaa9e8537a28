"""Load on the shared server: one test at a time, within caps, and with other traffic counted."""

import contextlib
import getpass
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tritonlab import LabError
from tritonlab.server import Endpoint, live
from tritonlab.settings import cache_folder, positive_number
from tritonlab.sharing import turns
from tritonlab_tools.repository import callees

TURN_SECONDS, TURN_CALLERS = 180, 256
GRACE_SECONDS = 30  # for what a turn does before and after its load


def turn_seconds() -> float:
    return positive_number("TRITONLAB_TURN_SECONDS", TURN_SECONDS)


def turns_folder(model: Endpoint) -> Path:
    if chosen := os.environ.get("TRITONLAB_TURNS"):
        return Path(chosen).expanduser()
    return cache_folder() / "turns" / re.sub(r"\W", "-", model.http)


@contextlib.contextmanager
def turn(
    model: Endpoint, callers: float, requests: int | None = None, rate: float | None = None
) -> Iterator[None]:
    """Refuse a load that is over the caps; otherwise wait, in sight, for the turn to send it."""
    seconds, most = turn_seconds(), positive_number("TRITONLAB_TURN_CALLERS", TURN_CALLERS)
    advice = "Lower that, or measure on your own server, through lab."
    if callers > most:
        raise LabError(
            f"The shared server allows a load test {most:g} callers, and this one may have "
            f"{callers:g}. {advice}"
        )
    if rate and requests and requests / rate > seconds:
        raise LabError(
            f"The shared server allows a load test {seconds:g} s, and this one would take "
            f"{requests / rate:,.0f}. {advice}"
        )
    shown: list[str] = []

    def waiting(ahead: list[str]) -> None:
        others = f", then {len(ahead) - 1} more" if ahead[1:] else ""
        line = f"Waiting for the shared server: {ahead[0]}{others}."
        if [line] != shown[-1:]:
            print(f"\r{line:100}", end="", flush=True)
            shown.append(line)

    label = f"{_my_name()} is testing {model.name}"
    with turns.turn(turns_folder(model), label, seconds + GRACE_SECONDS, waiting):
        if shown:
            print(f"\r{'':{max(100, *map(len, shown))}}\r", end="", flush=True)  # wipes the line
        yield


def other_requests(model: Endpoint, requests: int | None, before: Counter[str]) -> int:
    """How many requests besides our own `requests` the server has finished since `before`."""
    finished = live.finished_requests(model) - before
    for called in callees.mentioned_models(live.config(model)):
        del finished[called]  # ours cannot be told from other people's there
    same_model = finished.pop(model.name, 0)
    return finished.total() + (max(0, same_model - requests) if requests else 0)


def _my_name() -> str:
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    return "someone"
