"""`./lab bench crowd`: hundreds of scripted seats in a class on a cluster, all at once."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from statistics import median
from typing import Any

import requests

from tritonlab import LabError
from tritonlab.classroom import hub, records
from tritonlab.classroom.kubernetes import crowd_seat, kubectl, runner, secret
from tritonlab.classroom.room import Room, Seat
from tritonlab.course import progress
from tritonlab.server.network import LOOPBACK

TESTS, STATUS_RUNS = 2, 5
ARRIVING_AT_ONCE = 16
PATIENCE_SECONDS = 1200


@dataclass
class Crowd:
    seats: int
    seconds: dict[str, list[float]] = field(default_factory=dict)
    tests: list[dict[str, Any]] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)

    @property
    def overlaps(self) -> int:
        return sum(bool(test["others"]) for test in self.tests)

    @property
    def passed(self) -> bool:
        return not self.troubles and not self.overlaps and len(self.tests) == self.seats * TESTS

    def timed(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        began = time.monotonic()
        result = work(*arguments)
        self.seconds.setdefault(name, []).append(time.monotonic() - began)
        return result

    def report(self) -> str:
        shares = Counter(test["replica"] for test in self.tests)
        figures: dict[str, object] = {
            "Load tests that finished": f"{len(self.tests)} of {self.seats * TESTS}",
            "Tests on each replica": ", ".join(map(str, shares.values())),
            "Tests with other traffic": self.overlaps,
        }
        waits = {"Wait for a turn": [test["waited"] for test in self.tests] or [0]}
        for name, each in (self.seconds | waits).items():
            spread = f"median {median(each):.2f} s, longest {max(each):.2f} s"
            figures[name] = spread if each[1:] else f"{each[0]:.0f} s"
        rows = [f"{name:34}{value}" for name, value in figures.items()]
        return "\n".join(
            [f"{self.seats} scripted seats, {date.today()}", *rows, *self.troubles[:10]]
        )


def crowd(room: Room, seats: int) -> Crowd:
    """The scripted seats join a copy of the class's records, so its own are never changed."""
    if not room.settings.kubernetes or not runner.is_running(room):
        raise LabError("A crowd joins a class that runs on a cluster. Run `class up --kubernetes`.")
    if any(not login.startswith(crowd_seat.PREFIX) for login in runner.running_seats(room)):
        raise LabError("Learners are at work, and a crowd would delay them. Try when they are not.")
    scripted = [Seat(f"{crowd_seat.PREFIX}{number:04}") for number in range(seats)]
    result = Crowd(seats)
    with tempfile.TemporaryDirectory(prefix="crowd-") as folder:
        copy = replace(room, folder=Path(folder), seats=[*room.seats, *scripted])
        for file in room.folder.glob("tls.*"):
            (copy.folder / file.name).symlink_to(file)
        copy.save()
        try:
            secret.write(copy)
            secret.await_hub(copy)
            _play(copy, scripted, result)
        finally:
            print("The scripted seats are exported and removed...", flush=True)
            result.timed("`remove` of them all", records.remove, copy, scripted)
    return result


def _play(room: Room, seats: list[Seat], result: Crowd) -> None:
    passed = {
        f"{lesson}/{name}": progress.PASSED
        for lesson, names in records.exercises().items()
        for name in names
    }
    order: Any = {"files": {progress.FILE: {"format": progress.FORMAT, "exercises": passed}}}
    with kubectl.forwarded(room, "service/class", room.settings.port) as port:
        url = f"{room.scheme}://{LOOPBACK}:{port}"

        def tell(seat: Seat, tests: int) -> list[dict[str, Any]]:
            with _browser() as browser:
                content, page = order | {"tests": tests}, f"{url}/user/{seat.login}/"
                answer = browser.post(page, json=content, timeout=PATIENCE_SECONDS)
            answer.raise_for_status()
            return list(answer.json())

        def arrive(seat: Seat) -> None:
            with _browser() as browser:
                result.timed("A login", _log_in, browser, url, seat)
                result.timed("A seat's start", _start, browser, url, seat)
            tell(seat, 0)

        def all_arrive() -> None:
            with ThreadPoolExecutor(ARRIVING_AT_ONCE) as pool:
                _collect(result, {seat.login: pool.submit(arrive, seat) for seat in seats}, pool)

        print(f"{len(seats)} seats log in, {ARRIVING_AT_ONCE} at a time...", flush=True)
        result.timed("Until all had started", all_arrive)
        for _ in range(STATUS_RUNS):
            result.timed("`status`", _status, room, len(seats), result)
        print(f"All ask for {TESTS} load tests at once...", flush=True)
        with ThreadPoolExecutor(len(seats)) as pool:
            jobs = {seat.login: pool.submit(tell, seat, TESTS) for seat in seats}
            for _ in range(STATUS_RUNS):
                result.timed("`status`, while all queue", _status, room, len(seats), result)
            result.tests += [test for tests in _collect(result, jobs, pool) for test in tests]


def _collect(result: Crowd, jobs: dict[str, Future[Any]], pool: ThreadPoolExecutor) -> list[Any]:
    answers = []
    try:
        for login, job in jobs.items():
            try:
                answers.append(job.result())
            except (LabError, requests.RequestException) as error:  # the other seats go on
                result.troubles.append(f"{login}: {error}")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl+C, start no more
    return answers


def _browser() -> requests.Session:
    browser = requests.Session()
    # The certificate is for the hub's public name. The tunnel is kubectl's, and has its own.
    browser.trust_env, browser.verify = False, False
    return browser


def _log_in(browser: requests.Session, url: str, seat: Seat) -> None:
    browser.get(f"{url}/hub/login", timeout=120)
    form = {
        "username": seat.login,
        "password": seat.password,
        "_xsrf": browser.cookies.get("_xsrf"),
    }
    if not browser.post(f"{url}/hub/login", form, allow_redirects=False, timeout=120).is_redirect:
        raise LabError("its login was refused")


def _start(browser: requests.Session, url: str, seat: Seat) -> None:
    deadline = time.monotonic() + hub.PATIENCE_SECONDS
    browser.get(f"{url}/hub/spawn", allow_redirects=False, timeout=120)
    page = f"{url}/user/{seat.login}/"
    while browser.get(page, allow_redirects=False, timeout=120).status_code != 200:
        if time.monotonic() > deadline:
            raise LabError("its pod did not start")
        time.sleep(1)


def _status(room: Room, seats: int, result: Crowd) -> None:
    """The whole command, as the instructor runs it."""
    command = [sys.executable, "-P", "-m", "tritonlab", "class", "status"]
    environment = os.environ | {"TRITONLAB_CLASS": str(room.folder)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if (running := done.stdout.count(" running ")) != seats or "The class is at" not in done.stdout:
        result.troubles.append(f"`status` showed {running} seats running. {done.stderr.strip()}")
