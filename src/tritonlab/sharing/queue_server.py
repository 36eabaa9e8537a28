"""The queue for replicas, over HTTP.

    python -m tritonlab.sharing.queue_server LISTEN_HOST:PORT TRITON_HOST:PORT...

Every address that a Triton's name resolves to is a replica, as with a headless Service.
"""

import asyncio
import contextlib
import socket
import sys
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import requests
import uvicorn
from fastapi import FastAPI, HTTPException, Path, Query

from tritonlab.sharing import loads
from tritonlab.sharing.replica_queue import ReplicaQueue, Ticket
from tritonlab.sharing.replica_turns import BEAT_SECONDS, MAX_LABEL
from tritonlab_tools.client.addresses import parse_address

MAX_TICKETS = 10_000
Short = Annotated[str | None, Query(max_length=MAX_LABEL)]


def find_replicas(names: list[str]) -> list[str]:
    found = set()
    for host, port in (parse_address("A Triton's address", name) for name in names):
        with contextlib.suppress(socket.gaierror):  # a Service with no ready pod has no address
            for *_, address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
                ip = str(address[0])
                found.add(f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}")
    return sorted(found)


def _ready_replicas(names: list[str]) -> list[str]:
    """DNS goes on naming a dead pod for a while, so ask each."""

    def is_ready(replica: str) -> bool:
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"http://{replica}/v2/health/ready", timeout=2).ok
        return False

    replicas = find_replicas(names)
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(is_ready, replicas)
        return [replica for replica, ready in zip(replicas, answers, strict=True) if ready]


def make_app(names: list[str]) -> FastAPI:
    queue = ReplicaQueue(loads.turn_seconds() + loads.GRACE_SECONDS, time.time())
    replicas: list[str] = []
    moved = asyncio.Condition()

    async def advance() -> None:
        queue.advance(replicas, time.time())
        async with moved:
            moved.notify_all()

    async def keep_watch() -> None:
        while True:
            replicas[:] = await asyncio.to_thread(_ready_replicas, names)
            await advance()
            await asyncio.sleep(0.5)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watch = asyncio.create_task(keep_watch())
        yield
        watch.cancel()

    app = FastAPI(lifespan=lifespan, openapi_url=None)

    @app.get("/turns")
    async def turns() -> dict[str, Any]:
        testing = [ticket.label for ticket in queue.holders().values()]
        return {"replicas": len(replicas), "testing": testing, "waiting": len(queue.waiting())}

    @app.put("/tickets/{key}")
    async def hear(
        key: Annotated[str, Path(max_length=64)],
        label: Short = None,
        place: Annotated[float | None, Query(allow_inf_nan=False)] = None,
        replica: Short = None,
        prefers: Short = None,
    ) -> dict[str, Any]:
        """Answers a waiting owner as soon as it has a replica, or else after one beat."""
        is_new = key not in queue.tickets
        if is_new and len(queue.tickets) >= MAX_TICKETS:
            raise HTTPException(503, "The queue is full.")
        label = "".join(filter(str.isprintable, label or "someone"))
        ticket = queue.hear(key, Ticket(label, place, replica, prefers), time.time())
        if ticket is None:
            raise HTTPException(410, "That turn is over.")
        if is_new:
            await advance()
        else:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BEAT_SECONDS), moved:
                    await moved.wait_for(lambda: ticket.replica)
        ahead = sum((other.place or 0) < (ticket.place or 0) for other in queue.waiting())
        return await turns() | {"place": ticket.place, "replica": ticket.replica, "ahead": ahead}

    @app.delete("/tickets/{key}")
    async def leave(key: str) -> None:
        queue.leave(key)
        await advance()

    return app


if __name__ == "__main__":
    host, port = parse_address("The address to listen on", sys.argv[1])
    uvicorn.run(make_app(sys.argv[2:]), host=host, port=port, access_log=False)
