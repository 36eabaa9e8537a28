"""Ask a class's queue for a replica of the shared Triton, and keep it while the test runs."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import requests

from tritonlab import LabError
from tritonlab_tools.client.addresses import bypass_proxy, parse_address

VARIABLE = "TRITON_TURNS_URL"
BEAT_SECONDS = 2
PATIENCE_SECONDS = 120  # for the queue's own pod to be replaced
MAX_LABEL = 200
_TIMEOUTS = (2, BEAT_SECONDS + 3)  # to connect, and for the answer

_last_replica: dict[str, str] = {}  # by queue


@contextlib.contextmanager
def turn(queue: str, label: str, waiting: Callable[[str], None]) -> Iterator[str]:
    """Yields the replica's HOST:HTTP_PORT. Until then, tells `waiting` what it waits for."""
    url = f"{_base_url(queue)}/tickets/{secrets.token_hex(16)}"
    said: dict[str, Any] = {"label": label[:MAX_LABEL], "prefers": _last_replica.get(queue)}
    done = threading.Event()
    beating = threading.Thread(target=_keep, args=(url, said, done), daemon=True)
    try:
        _last_replica[queue] = said["replica"] = _wait(queue, url, said, waiting)
        beating.start()
        yield said["replica"]
    finally:
        done.set()
        with contextlib.suppress(requests.RequestException):  # then the lease runs out
            requests.delete(url, timeout=_TIMEOUTS)


def describe(queue: str) -> dict[str, Any]:
    """How many `replicas` are ready, who is `testing`, and how many are `waiting`."""
    try:
        return dict(requests.get(f"{_base_url(queue)}/turns", timeout=_TIMEOUTS).json())
    except requests.RequestException:
        raise LabError("The queue for load tests does not answer. Run `class up`.") from None


def _base_url(queue: str) -> str:
    host, port = parse_address(VARIABLE, queue, "In a class, tell the instructor.")
    bypass_proxy(host.strip("[]"))
    return f"http://{host}:{port}"


def _wait(queue: str, url: str, said: dict[str, Any], waiting: Callable[[str], None]) -> str:
    heard_at = time.monotonic()
    while True:
        try:
            response = requests.put(url, params=said, timeout=_TIMEOUTS)
            response.raise_for_status()
            answer = response.json()
        except requests.RequestException:
            if time.monotonic() - heard_at > PATIENCE_SECONDS:
                raise LabError(
                    f"{VARIABLE} names {queue}, but no queue for load tests answers there. "
                    "Tell the instructor, or measure on your own server, through lab.load."
                ) from None
            waiting("its queue does not answer")
            time.sleep(1)
            continue
        heard_at, said["place"] = time.monotonic(), answer["place"]
        if answer["replica"]:
            return str(answer["replica"])
        if answer["replicas"]:
            waiting(f"{len(answer['testing'])} testing, and {answer['ahead']} ahead of you")
        else:
            waiting("no replica is ready")


def _keep(url: str, said: dict[str, Any], done: threading.Event) -> None:
    while not done.wait(BEAT_SECONDS / 2):
        with contextlib.suppress(requests.RequestException):  # its successor will hear us
            requests.put(url, params=said, timeout=_TIMEOUTS)
