"""A class of three containers, started by an ordinary user, in a real browser."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from browser_helpers import choose, log_in, open_lesson_01, run_in_a_new_cell, scroll_to
from class_helpers import ANSWER, log_out_and_hand_over, new_page, opens_a_seat
from helpers import ROOT, eventually, run
from stack_helpers import crash, docker, inspect

from tritonlab import LabError
from tritonlab.classroom import compose, containers, hub
from tritonlab.classroom.kernels import Kernel
from tritonlab.classroom.room import load_room
from tritonlab.server import Endpoint, network
from tritonlab_tools.client.calls import call

pytestmark = pytest.mark.containers

ROSTER = "Name,Work Email\r\nZoë,zoe@example.org\r\nMax,max@example.org\r\nIda,ida@example.org\r\n"
ORDINARY_USER = 2468
# As while JupyterLab loads: all six of the browser's connections are in use.
KEEP_ASKING = """() => {
    for (let n = 0; n < 6; n++) (async () => {
        for (;;) await fetch('/user/max/api', {cache: 'no-store'}).catch(() => {});
    })();
}"""


class Instructor:
    def __init__(self, home, stack):
        self.folder, self.root, self.user = home / "the class é", ROOT, {}
        (home / "roster.csv").write_text(ROSTER)
        if os.getuid() == 0:
            self._become_ordinary(home)
        self.environment = os.environ | stack.settings
        self.environment |= {"HOME": str(home), "TRITONLAB_CLASS": str(self.folder)}
        self.environment["PATH"] = f"{self.root}/.venv/bin:{os.environ['PATH']}"

    def _become_ordinary(self, home):
        """With a checkout of their own, since root's may be closed to them."""
        self.root = home / "tritonlab"
        shutil.copytree(ROOT, self.root, ignore=lambda folder, names: _private(folder))
        copy = ["cp", "--archive", "--no-target-directory", ROOT / ".venv", self.root / ".venv"]
        assert run([*copy, "--link"]).returncode == 0 or run([*copy, "--force"]).returncode == 0
        os.chown(home, ORDINARY_USER, ORDINARY_USER)
        groups = [compose.SOCKET.stat().st_gid]
        self.user = {"user": ORDINARY_USER, "group": ORDINARY_USER, "extra_groups": groups}

    def __call__(self, *arguments, check=True):
        done = subprocess.run(
            [self.root / ".venv/bin/python", "-P", "-m", "tritonlab", "class", *arguments],
            cwd=self.folder.parent,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=3600,
            **self.user,
        )
        assert not check or done.returncode == 0, done.stdout
        return done.stdout

    @property
    def room(self):
        return load_room(self.folder)

    def seat(self, login):
        """Its container."""
        labels = f"--filter=label=tritonlab.class={self.room.id}"
        return docker("ps", "--quiet", labels, f"--filter=name=-{login}$").strip()


def _private(folder):
    return {".venv", ".git", ".env", "classroom", "workspace"} if Path(folder) == ROOT else set()


@pytest.fixture(scope="module")
def instructor(stack):
    with tempfile.TemporaryDirectory(prefix="instructor-") as home:
        instructor = Instructor(Path(home).resolve(), stack)
        options = ["--track=cpu", f"--port={network.free_http_port()}", "--memory=1.5"]
        try:
            instructor("up", "roster.csv", *options)
            yield instructor
        finally:
            instructor("down")


def kernel_in(room, login):
    hub.start_seat(room, login)
    return Kernel(room, login)


def translates(room):
    host, _, port = room.triton_url.partition(":")
    model = Endpoint("t5-translate", room.triton_url, f"{host}:{int(port) + 1}")
    request = {"INPUT_TEXT": ["The house is small."], "SRC_LANG": ["eng"], "TGT_LANG": ["deu"]}
    try:
        return call(model, request).outputs.get("TRANSLATED_TEXT") == ["Das Haus ist klein."]
    except LabError:
        return False


def test_the_preflight_passes_but_for_a_small_hosts_memory(instructor):
    lines = instructor("check", check=False).splitlines()
    assert [line for line in lines if line.startswith("FAIL") and "memory:" not in line] == []
    assert "ok    t5-translate--fast: The house is small. -> 'Das Haus ist klein.'" in lines


def test_three_learners_log_in_and_one_is_seen_exported_and_reset(instructor, page):
    room = instructor.room
    for login in ("max", "ida"):
        other = new_page(page)
        log_in(other, room, login)
        open_lesson_01(other)
        other.context.close()
    log_in(page, room, "Zoe@example.org")
    open_lesson_01(page)
    choose(page, "Run", "Run All Cells")
    scroll_to(page, "language-confidence: not attempted")
    scroll_to(page, "shared Triton at triton:8000")
    scroll_to(page, "'data': ['spa']")
    run_in_a_new_cell(page, ANSWER)
    scroll_to(page, "language-of: passed")
    assert eventually(lambda: "zoe Zoë running 1 +.." in " ".join(instructor("status").split()))

    kernel_in(room, "zoe").run("open('notes.txt', 'w').write('mine')")
    instructor("export")
    instructor("reset", "zoe@example.org")
    saved = [zipfile.ZipFile(path) for path in room.folder.glob("exports/*/zoe.zip")]
    assert [each.read("zoe/workspace/notes.txt") for each in saved] == [b"mine"] * 2
    assert containers.running_seats(room) == {"max", "ida"}
    assert kernel_in(room, "zoe").run("import os; print(os.path.exists('notes.txt'))") == "False\n"


def test_a_seat_reaches_nothing_but_its_own_files(instructor, stack):
    room = instructor.room
    kernel_in(room, "max").run("open('only-max-has-this', 'w')")
    search = (
        "find / -path /proc -prune -o -path /sys -prune -o -path /opt -prune -o -path /usr -prune "
        "-o ( -name only-max-has-this -o -name class.json -o -name passwords.csv "
        "-o -name guard-options -o -name key -o -name docker.sock ) -print"
    )
    find = (
        f"import subprocess; print(subprocess.run({search.split()}, stdout=-1, text=True).stdout)"
    )
    assert kernel_in(room, "max").run(find).split() == ["/home/learner/workspace/only-max-has-this"]
    ida = kernel_in(room, "ida")
    assert ida.run(find).split() == []

    seen = ida.run(
        "import psutil; print([p.info for p in psutil.process_iter(['environ', 'cmdline'])])"
    )
    key = stack.compose("exec", "-T", "triton", "cat", "/shared/key").stdout.strip()
    assert "JUPYTERHUB_USER" in seen
    assert [secret for secret in (key, room.token, room.seats[0].password) if secret in seen] == []

    # With its own token, over the stack's network.
    neighbour = f"http://{inspect(instructor.seat('max'))['Name'][1:]}:8888/user/max/api/contents"
    statuses = ida.run(
        "import os, requests\n"
        "headers = {'Authorization': 'token ' + os.environ['JUPYTERHUB_API_TOKEN']}\n"
        f"print(requests.get({neighbour!r}, headers=headers).status_code)\n"
        "print(requests.get('http://hub:8081/hub/api/proxy', headers=headers).status_code)\n"
        "print(requests.post('http://triton:8000/v2/repository/index').status_code)"
    )
    assert statuses.split() == ["403"] * 3
    with pytest.raises(LabError, match="Read-only file system"):
        ida.run("open('/weights/new', 'w')")


def test_a_seat_over_its_memory_limit_loses_only_its_own_kernel(instructor):
    room = instructor.room
    neighbour, greedy = kernel_in(room, "max"), kernel_in(room, "ida")
    neighbour.run("kept = 42")
    with pytest.raises(LabError, match="kernel died"):
        greedy.run("too_much = b'x' * 1_600_000_000")
    assert neighbour.run("print(kept)") == "42\n"
    assert kernel_in(room, "ida").run("print(1)") == "1\n"
    assert translates(room)


def test_triton_the_hub_and_a_seat_each_come_back_by_themselves(instructor, stack, page):
    room = instructor.room
    kernel = kernel_in(room, "max")
    kernel.run("kept = 42; open('notes.txt', 'w').write('mine')")

    for service, works in [("triton", translates), ("hub", hub.is_up)]:
        container = stack.container(service)
        crash(container)
        assert eventually(lambda c=container: inspect(c)["RestartCount"] == 1)
        assert eventually(lambda w=works: w(room), seconds=600)
    assert eventually(lambda: "/user/max/" in hub.ask(room, "GET", "proxy").json())
    assert kernel.run("print(kept)") == "42\n"

    log_in(page, room, "max")
    page.locator("#jp-MainMenu").wait_for()
    killed = instructor.seat("max")
    page.evaluate(KEEP_ASKING)
    crash(killed)
    assert eventually(lambda: not hub.ask(room, "GET", "users/max").json()["server"])
    page.reload(timeout=60_000)  # less than the system's own wait for a dead address
    page.locator("#jp-MainMenu").wait_for()
    assert instructor.seat("max") not in ("", killed)
    assert Kernel(room, "max").run("print(open('notes.txt').read())") == "mine\n"


def test_with_the_hub_dead_status_tells_the_truth_and_reset_stops_the_seat(instructor, stack):
    room = instructor.room
    hub.start_seat(room, "ida")
    kernel = kernel_in(room, "max")
    kernel.run("kept = 42")
    docker("kill", stack.container("hub"))
    with (room.folder / "hub/jupyterhub-proxy.pid").open("r+") as left_behind:
        left_behind.truncate(left_behind.write("1"))  # a number that the next container uses too
    said = " ".join(instructor("status").split())
    assert "The hub does not answer" in said and "ida Ida running" in said
    instructor("reset", "ida")
    assert (instructor.seat("ida"), room.home("ida").exists()) == ("", False)
    instructor("up")
    assert eventually(lambda: "/user/max/" in hub.ask(room, "GET", "proxy").json())
    assert kernel.run("print(kept)") == "42\n"


def test_logging_out_ends_the_session_even_past_a_damaged_down_and_up(instructor, stack, page):
    room = instructor.room
    cookies = log_out_and_hand_over(page, room, "ida", "max")

    state = room.folder / "class.json"
    whole = state.read_bytes()
    state.write_bytes(whole[:100])
    assert "damaged" in instructor("down")
    assert (containers.running_seats(room), stack.container("triton")) == (set(), "")
    state.write_bytes(whole)

    instructor("up")
    assert not opens_a_seat(page, instructor.room, "ida", cookies)
    assert kernel_in(instructor.room, "ida").run("print(open('before.txt').read())") == "mine\n"
