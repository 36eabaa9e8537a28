"""Load on the shared server: one test at a time, within caps, and with other traffic counted."""

import contextlib
import getpass
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tritonlab.bench.flags import read_flags
from tritonlab.cache import cache_folder
from tritonlab.errors import LabError
from tritonlab.server import Endpoint, live, remote, repository, turns
from tritonlab.settings import positive_number

TURN_SECONDS, TURN_CALLERS = 180, 256
GRACE_SECONDS = 30  # for what a turn does before and after its load


@dataclass(frozen=True)
class Load:
    """What is about to be sent to a model on the shared server."""

    model: Endpoint
    callers: float = 1
    requests: int | None = None  # unknown if perf_analyzer measures in windows
    rate: float | None = None


def shared_load(words: Sequence[str]) -> Load | None:
    """What these perf_analyzer arguments ask of the shared server. None if they go elsewhere."""
    flags = read_flags(words)
    model = remote.shared_endpoint(flags.model, flags.address)
    return Load(model, flags.callers, flags.requests, flags.rate) if model else None


def turn_seconds() -> float:
    return positive_number("TRITONLAB_TURN_SECONDS", TURN_SECONDS)


def turns_folder(model: Endpoint) -> Path:
    if chosen := os.environ.get("TRITONLAB_TURNS"):
        return Path(chosen).expanduser()
    return cache_folder() / "turns" / re.sub(r"\W", "-", model.http)


@contextlib.contextmanager
def turn(load: Load) -> Iterator[None]:
    """Refuse a load that is over the caps; otherwise wait, in sight, for the turn to send it."""
    seconds, callers = turn_seconds(), positive_number("TRITONLAB_TURN_CALLERS", TURN_CALLERS)
    advice = "Lower that, or measure on your own server, through lab.load."
    if load.callers > callers:
        raise LabError(
            f"The shared server allows a load test {callers:g} callers, and this one may have "
            f"{load.callers:g}. {advice}"
        )
    if load.rate and load.requests and load.requests / load.rate > seconds:
        raise LabError(
            f"The shared server allows a load test {seconds:g} s, and this one would take "
            f"{load.requests / load.rate:,.0f}. {advice}"
        )
    shown: list[str] = []

    def waiting(ahead: list[str]) -> None:
        others = f", then {len(ahead) - 1} more" if ahead[1:] else ""
        line = f"Waiting for the shared server: {ahead[0]}{others}."
        if [line] != shown[-1:]:
            print(f"\r{line:100}", end="", flush=True)
            shown.append(line)

    label = f"{_my_name()} is testing {load.model.name}"
    with turns.turn(turns_folder(load.model), label, seconds + GRACE_SECONDS, waiting):
        if shown:
            print(f"\r{'':{max(100, *map(len, shown))}}\r", end="", flush=True)  # wipes the line
        yield


def other_requests(load: Load, before: Counter[str]) -> int:
    """How many requests that were not `load`'s own the server has finished since `before`."""
    finished = live.finished_requests(load.model) - before
    for called in repository.mentioned_models(live.config(load.model)):
        del finished[called]  # ours cannot be told from other people's there
    same_model = finished.pop(load.model.name, 0)
    return finished.total() + (max(0, same_model - load.requests) if load.requests else 0)


def _my_name() -> str:
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    return "someone"
