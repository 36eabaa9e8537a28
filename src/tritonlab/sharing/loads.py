"""Load on the shared server: one test at a time for each replica, within caps."""

import contextlib
import getpass
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from tritonlab import LabError
from tritonlab.server import Endpoint, live, remote
from tritonlab.settings import cache_folder, positive_number
from tritonlab.sharing import replica_turns, turns
from tritonlab_tools.client.addresses import bypass_proxy, parse_address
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
) -> Iterator[Endpoint]:
    """Refuse a load that is over the caps; otherwise wait, in sight, for the turn to send it.

    Yields where to send it: `model` itself, or on a cluster the replica that is ours meanwhile.
    """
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

    def waiting(why: str) -> None:
        line = f"Waiting for the shared server: {why}."
        if [line] != shown[-1:]:
            print(f"\r{line:100}", end="", flush=True)
            shown.append(line)

    with _queue_for(model, waiting) as target:
        if shown:
            print(f"\r{'':{max(100, *map(len, shown))}}\r", end="", flush=True)  # wipes the line
        yield target


@contextlib.contextmanager
def _queue_for(model: Endpoint, waiting: Callable[[str], None]) -> Iterator[Endpoint]:
    label = f"{_my_name()} is testing {model.name}"
    queue = remote.shared_url(replica_turns.VARIABLE)
    if queue and remote.shared_endpoint(model.name, model.grpc, [remote.MAIN]):
        with replica_turns.turn(queue, label, waiting) as replica:
            host, port = parse_address("The replica's address", replica)
            bypass_proxy(host.strip("[]"))
            yield Endpoint(model.name, replica, f"{host}:{port + 1}")
        return

    def behind(ahead: list[str]) -> None:
        waiting(ahead[0] + (f", then {len(ahead) - 1} more" if ahead[1:] else ""))

    with turns.turn(turns_folder(model), label, turn_seconds() + GRACE_SECONDS, behind):
        yield model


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
