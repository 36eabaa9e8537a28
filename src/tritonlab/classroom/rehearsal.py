"""A whole class of scripted seats, on a real hub, with one killed while it has its turn."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
import requests

from tritonlab import LabError
from tritonlab.bench.memory import proportional_bytes
from tritonlab.classroom import hub, processes
from tritonlab.classroom.kernels import Kernel
from tritonlab.classroom.opening import open_room, plan_room
from tritonlab.classroom.room import Room
from tritonlab.hardware import describe_hardware
from tritonlab.server import network
from tritonlab.sharing import turns

LOGINS_AT_ONCE = 4
_IMPORT = "import os; from tritonlab.classroom import scripted_seat as seat; "


class LoadTest(NamedTuple):
    """The times come from perf_analyzer's record of each request, not from the queue."""

    asked: float
    began: float
    ended: float
    requests: int = 0
    other_requests: int = 0


@dataclass
class Rehearsal:
    seats: int
    tests: list[LoadTest] = field(default_factory=list)
    killed: LoadTest = field(default_factory=lambda: LoadTest(0, 0, 0))
    troubles: list[str] = field(default_factory=list)  # seats that failed or were stuck
    failed_requests: int = 0
    seat_mb: list[float] = field(default_factory=list)
    stack_mb: float = 0

    @property
    def overlaps(self) -> int:
        pairs = combinations([self.killed, *self.tests], 2)
        return sum(a.began < b.ended and b.began < a.ended for a, b in pairs)

    @property
    def passed(self) -> bool:
        return not (self.troubles or self.failed_requests or self.overlaps)

    def report(self) -> str:
        waits = [test.began - test.asked for test in self.tests] or [0]
        after = min((test.began for test in self.tests), default=self.killed.ended)
        figures = {
            "Seats that finished": f"{self.seats - len(self.troubles)} of {self.seats}",
            "Load tests": f"{len(self.tests)}, of {sum(t.requests for t in self.tests):,} requests",
            "Failed requests": self.failed_requests,
            "Overlapping load tests": self.overlaps,
            "Tests with other traffic": sum(bool(test.other_requests) for test in self.tests),
            "From the kill to the next test": f"{after - self.killed.ended:.1f} s",
            "Wait for a turn": f"median {median(waits):.0f} s, longest {max(waits):.0f} s",
            "Memory of a seat": f"median {median(self.seat_mb):,.0f} MB, "
            f"most {max(self.seat_mb):,.0f} MB",
            "Memory of the hub and shared Triton": f"{self.stack_mb:,.0f} MB",
        }
        rows = [f"{name:37}{value}" for name, value in figures.items()]
        return "\n".join([f"{describe_hardware()}, {date.today()}", *rows, *self.troubles])


def rehearse(seats: int, track: str) -> Rehearsal:
    with tempfile.TemporaryDirectory(prefix="rehearsal-") as folder:
        port = network.free_http_port()
        room = plan_room(Path(folder), seats, [], None, processes=True, track=track, port=port)
        processes.require_tools()
        try:
            open_room(room)
            return _play(room)
        finally:
            processes.stop(room)


def _play(room: Room) -> Rehearsal:
    result, logins = Rehearsal(len(room.seats)), [seat.login for seat in room.seats]

    def arrive(login: str) -> Kernel:
        hub.start_seat(room, login)
        kernel = Kernel(room, login)
        kernel.run(_IMPORT + "seat.settle_in()")
        return kernel

    def work(login: str, kernel: Kernel | None) -> None:
        try:
            printed = (kernel or arrive(login)).run("seat.load_test()").splitlines()[-1]
            result.tests.extend(LoadTest(*test) for test in json.loads(printed))
        except Exception as error:  # whatever it was, the other seats go on
            result.troubles.append(f"{login}: {error}")

    print(f"{len(logins)} seats log in, and each starts a Triton of its own...", flush=True)
    failed_before = _failed_requests(room)
    with ThreadPoolExecutor(LOGINS_AT_ONCE) as pool:
        victim, *kernels = pool.map(arrive, logins)

    print(f"{logins[0]} takes the turn, all queue behind it, and it is killed...", flush=True)
    doomed = psutil.Process(int(victim.run("print(os.getpid())")))
    began = time.time()
    victim.start("seat.hog()")
    _until(lambda: bool(_analyzers(doomed)))
    with ThreadPoolExecutor(len(logins)) as pool:
        for login, kernel in zip(logins[1:], kernels, strict=True):
            pool.submit(work, login, kernel)
        queue = room.folder / "turns"
        _until(lambda: len(turns.queue(queue)) + len(result.troubles) >= len(logins))
        (analyzer,) = _analyzers(doomed)
        doomed.kill()
        _until(lambda: not processes.is_alive(analyzer))
        result.killed = LoadTest(began, began, time.time())
        victim.close()
        pool.submit(work, logins[0], None)  # its learner starts again

    result.failed_requests = _failed_requests(room) - failed_before
    memory: Counter[str] = Counter()
    for process in [*processes.members(room, "hub"), *processes.members(room, "triton")]:
        memory[processes.login_of(process)] += proportional_bytes(process)
    result.stack_mb, result.seat_mb = memory[""] / 1e6, [memory[login] / 1e6 for login in logins]
    return result


def _analyzers(kernel: psutil.Process) -> list[psutil.Process]:
    children = [child.as_dict(["name", "pid"]) for child in kernel.children()]
    return [psutil.Process(child["pid"]) for child in children if child["name"] == "perf_analyzer"]


def _failed_requests(room: Room) -> int:
    address = room.triton_url.removeprefix("http://").rstrip("/")
    models = requests.get(f"http://{address}/v2/models/stats", timeout=60).json()["model_stats"]
    return sum(model["inference_stats"]["fail"]["count"] for model in models)


def _until(happened: Callable[[], bool], seconds: float = 150) -> None:
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise LabError(f"The rehearsal made no progress for {seconds:g} s. Try fewer --seats.")
        time.sleep(0.02)
