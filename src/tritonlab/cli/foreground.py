"""What `serve` and `share` have in common."""

import contextlib
import os
import re
import shlex
import signal
import time

import psutil

from tritonlab import LabError
from tritonlab.server import EmbeddedServer, network
from tritonlab.sharing.guard import KEY_HEADER

USUAL_PORT = 8000


def choose_port(http_port: int | None) -> int:
    if http_port is not None:
        network.require_free(http_port)
        return http_port
    try:
        network.require_free(USUAL_PORT)
    except LabError:
        return network.free_http_port()
    return USUAL_PORT


def stop_on_signals() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # a shell's `&` starts us with SIGINT ignored
        signal.signal(stop, signal.default_int_handler)


def follow(server: EmbeddedServer, models: list[str], advice: str = "") -> None:
    stubs = {stub: name for name in models for stub in server.stubs(name)}
    log = server.follow_log()
    print(next(log))
    command = re.sub(rf"(?<={KEY_HEADER}=)\w+", "KEY", shlex.join(server.command))
    print(f"$ {command}\n")
    print(*(server.endpoint(name) for name in models), sep="\n")
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        print(f"A proxy is set. In your client's shell: export no_proxy={os.environ['no_proxy']}")
    print(f"{advice}Metrics are on {server.metrics}. Ctrl-C stops the server.", flush=True)
    for news in log:
        print(news, end="", flush=True)
        for stub in list(filter(_has_crashed, stubs)):
            print(
                f"A process of the model {stubs.pop(stub)} has died. Triton still calls it READY, "
                "but its requests will fail. Stop this server, and start it again.",
                flush=True,
            )
    raise LabError("Triton stopped by itself. Its last words are above; start it again.")


def _has_crashed(stub: psutil.Process) -> bool:
    """Triton logs nothing then. It collects only the stubs that it ends itself, and at once."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if stub.status() == psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
            return bool(stub.status() == psutil.STATUS_ZOMBIE)
    return False
