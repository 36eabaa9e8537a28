"""A class on the real JupyterHub, over TLS, in a real browser."""

import os
import zipfile
from unittest.mock import patch

import psutil
import pytest
from browser_helpers import choose, log_in, open_lesson_01, run_in_a_new_cell, scroll_to
from class_helpers import ANSWER, log_out_and_hand_over, opens_a_seat
from helpers import eventually, run, tritonlab

from tritonlab.classroom import hub, processes
from tritonlab.classroom.room import load_room
from tritonlab.server import network

pytestmark = [pytest.mark.slow, pytest.mark.browser]


def instructor(*arguments):
    done = tritonlab("class", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    (folder / "roster.csv").write_text("Name;Email\r\nZoë;zoe@example.org\r\nMax;\r\n", "utf-8-sig")
    new = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out certificate"
    assert run(new.split(), cwd=folder).returncode == 0
    options = [f"--{name}={folder / name}" for name in ("key", "certificate")]
    options += ["--processes", f"--port={network.free_http_port()}", "--cores=1", "--memory=1.5"]
    with patch.dict(os.environ, TRITONLAB_CLASS=str(folder / "the class é")):
        try:
            instructor("up", folder / "roster.csv", *options)
            yield load_room()
        finally:
            instructor("down")


def test_the_preflight_passes_but_for_a_small_hosts_memory(room):
    lines = tritonlab("class", "check").stdout.splitlines()
    assert [line for line in lines if line.startswith("FAIL") and "memory:" not in line] == []
    assert "ok    t5-translate--fast: The house is small. -> 'Das Haus ist klein.'" in lines


def test_a_wrong_password_or_an_unknown_name_is_refused(room, page):
    zoe, other = room.seats
    for login, password in [("zoe", other.password), ("nobody", zoe.password), ("zoe", "é")]:
        log_in(page, room, login, password)
        page.get_by_text("Invalid username or password").wait_for()
    assert page.goto(f"{room.url}hub/signup").status == 404
    assert processes.running_seats(room) == set()


def test_a_learners_day(room, page):
    log_in(page, room, "Zoe@example.org", room.seats[0].password)
    open_lesson_01(page)
    choose(page, "Run", "Run All Cells")
    scroll_to(page, "language-confidence: not attempted")
    scroll_to(page, f"shared Triton at {room.triton_url}")
    scroll_to(page, "'data': ['spa']")
    run_in_a_new_cell(page, ANSWER)
    scroll_to(page, "language-of: passed")
    assert eventually(lambda: "zoe Zoë running 1 +.." in " ".join(instructor("status").split()))

    hub.start_seat(room, "max")
    for path in ("lab", "api/contents/notebooks"):
        refused = page.context.request.get(f"{room.url}user/max/{path}")
        assert (refused.status in (403, 404), "01_minimal" in refused.text()) == (True, False)

    cores = {
        (process.info["environ"]["JUPYTERHUB_USER"], *process.cpu_affinity())
        for process in processes.members(room, "hub")
        if "jupyterhub.singleuser" in process.cmdline()
    }
    available = sorted(os.sched_getaffinity(0)) * 2
    assert cores == {("zoe", available[0]), ("max", available[1])}
    run_in_a_new_cell(page, "too_much = b'x' * 1_600_000_000")
    page.get_by_text("Kernel Restarting").wait_for()
    assert processes.running_seats(room) == {"zoe", "max"}

    (room.workspace("zoe") / "notes.txt").write_text("mine")
    instructor("reset", "zoe")
    (saved,) = room.folder.glob("exports/*/zoe.zip")
    assert zipfile.ZipFile(saved).read("zoe/workspace/notes.txt") == b"mine"
    assert processes.running_seats(room) == {"max"}
    hub.start_seat(room, "zoe")
    assert (room.workspace("zoe") / "notebooks").exists()
    assert not (room.workspace("zoe") / "notes.txt").exists()


def test_a_latecomer_gets_a_seat_while_the_class_runs(room, page):
    instructor("up", "--seats=3")
    log_in(page, load_room(), "seat-03")
    open_lesson_01(page)
    assert "`class down` first" in tritonlab("class", "up", "--cores=2").stderr


def test_logging_out_ends_the_session(room, page):
    log_out_and_hand_over(page, room, "zoe", "max")


def test_a_removed_seats_session_does_not_open_the_next_seat_of_that_name(room, page):
    log_in(page, load_room(), "seat-03")
    page.locator("#jp-MainMenu").wait_for()
    cookies = page.context.cookies()
    assert opens_a_seat(page, room, "seat-03", cookies)
    instructor("remove", "seat-03")
    assert "seat-03" not in processes.running_seats(room)
    instructor("up", "--seats=3")
    assert not opens_a_seat(page, room, "seat-03", cookies)


def test_up_recovers_from_a_killed_hub_and_down_leaves_only_the_work(room, page):
    hub.start_seat(room, "max")
    log_in(page, load_room(), "seat-03")
    page.locator("#jp-MainMenu").wait_for()
    cookies = page.context.cookies()
    page.goto("about:blank")
    (room.workspace("max") / "notes.txt").write_text("mine")
    (old,) = (p for p in processes.members(room, "hub") if "jupyterhub" in p.cmdline())
    old.kill()
    assert "FAIL  hub" in tritonlab("class", "check").stdout
    said = " ".join(instructor("status").split())
    assert "The hub does not answer" in said and "max Max running" in said
    instructor("remove", "seat-03")
    assert processes.running_seats(room) - {"zoe"} == {"max"}
    instructor("up", "--seats=3")
    room = load_room()
    assert not opens_a_seat(page, room, "seat-03", cookies)
    assert hub.ask(room, "GET", "users/max").json()["server"]
    assert (room.workspace("max") / "notes.txt").read_text() == "mine"

    everything = [*processes.members(room, "hub"), *processes.members(room, "triton")]
    listening = {
        connection.laddr.ip
        for process in everything
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    (room.folder / "class.json").write_text("{")
    instructor("down")
    assert [process for process in everything if processes.is_alive(process)] == []
    assert (room.workspace("max") / "notes.txt").exists()
