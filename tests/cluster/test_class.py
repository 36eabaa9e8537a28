"""A class of three pods and two replicas, in a real browser. The tests are one day, in order."""

import base64
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from browser_helpers import choose, log_in, open_lesson_01, run_in_a_new_cell, scroll_to
from class_helpers import ANSWER
from cluster_class_helpers import Instructor
from cluster_helpers import PATIENCE
from helpers import eventually, run
from stack_helpers import Stack

from tritonlab import LabError
from tritonlab.classroom.kernels import Kernel
from tritonlab.classroom.kubernetes import pods, runner

pytestmark = pytest.mark.cluster

IMAGES = ["tritonlab-test-course:latest", "tritonlab-test-triton:26.07"]
SET_UP = """
import json
from tritonlab import bench
from tritonlab.course import Lesson
from tritonlab.sharing import loads
lid = Lesson("03").serve("language-id")
texts = bench.Workload.from_file("data/sentences/eng.txt")
"""
MEASURE = """
run = bench.measure(lid, texts, rate=20, requests=200, quiet=True)
ended = run.began_at + run.sent_s[-1]
print("\\n" + json.dumps([run.began_at, ended, sum(run.batch_sizes.values()), run.other_requests]))
"""
TAKE = "held = loads.turn(lid, 1); print('\\n' + held.__enter__().http)"
CONNECTS = """
import socket
print(socket.socket().connect_ex(({!r}, 8888)) == 0)
"""


@pytest.fixture(scope="module")
def images(load_images):
    Stack("tritonlab-test").compose("build")
    load_images(*IMAGES)
    return IMAGES


@pytest.fixture(scope="module")
def instructor(tmp_path_factory, context, images):
    instructor = Instructor(tmp_path_factory.mktemp("instructor"), context)
    try:
        instructor.give_volume("class-hub")
        instructor("class", "up", *instructor.first_options(images))
        yield instructor
    finally:
        instructor.leave()


@pytest.fixture
def room(instructor):
    with instructor.tunnel() as room:
        yield room


def last_line(printed):
    return printed.splitlines()[-1]


def pod_of(instructor, login):
    return json.loads(instructor.kubectl("get", "pod", f"seat-{login}", "-o", "json"))


def test_a_crowd_takes_turns_and_leaves_the_class_as_it_was(instructor):
    before = {file: file.read_bytes() for file in instructor.folder.glob("*.*")}
    said = " ".join(instructor("bench", "crowd", "--quick").split())
    assert "that finished 6 of 6" in said and "Tests with other traffic 0" in said
    assert {file: file.read_bytes() for file in instructor.folder.glob("*.*")} == before
    stored = instructor.kubectl("exec", "deploy/class-hub", "--", "cat", "/class/class.json")
    assert ("crowd." in stored, runner.running_seats(instructor.room)) == (False, set())


def test_a_learner_logs_in_and_takes_a_lesson_against_the_shared_triton(instructor, room, page):
    log_in(page, room, "Zoe@example.org")
    open_lesson_01(page)
    choose(page, "Run", "Run All Cells")
    scroll_to(page, "language-confidence: not attempted")
    scroll_to(page, "shared Triton at class-triton:8000")
    scroll_to(page, "'data': ['spa']")
    run_in_a_new_cell(page, ANSWER)
    scroll_to(page, "language-of: passed")
    assert eventually(lambda: "zoe Zoë running 1 +.." in instructor.status())


def test_check_passes_and_says_what_a_seat_finds_of_network_policy(instructor, room):
    lines = instructor("class", "check").splitlines()
    assert "ok    t5-translate--fast: The house is small. -> 'Das Haus ist klein.'" in lines
    assert any(line.startswith("ok    replicas: 2 of 2") for line in lines)
    assert any(line.startswith("ok    room for seats") for line in lines)

    neighbour = pod_of(instructor, "zoe")["status"]["podIP"]
    code = "import socket; socket.setdefaulttimeout(3)" + CONNECTS.format(neighbour)
    is_open = instructor.kernel("max").run(code) == "True\n"
    (verdict,) = (line for line in lines if "NetworkPolicy" in line)
    assert ("it is not enforced" if is_open else "it is enforced") in verdict


def test_a_seat_has_limits_and_reaches_nothing_but_its_own_files(instructor, room):
    instructor.kernel("max").run("open('only-max-has-this', 'w')")
    search = (
        "find / -path /proc -prune -o -path /sys -prune -o -path /opt -prune -o -path /usr -prune "
        "-o ( -name only-max-has-this -o -name class.json -o -name token -o -name key ) -print"
    )
    find = (
        f"import subprocess; print(subprocess.run({search.split()}, stdout=-1, text=True).stdout)"
    )
    ida = instructor.kernel("ida")
    assert Kernel(room, "max").run(find).split() == ["/home/learner/workspace/only-max-has-this"]
    assert ida.run(find).split() == []

    neighbour = f"http://{pod_of(instructor, 'max')['status']['podIP']}:8888/user/max/api/contents"
    statuses = ida.run(
        "import os, requests\n"
        "headers = {'Authorization': 'token ' + os.environ['JUPYTERHUB_API_TOKEN']}\n"
        "print(requests.get('http://class-hub:8081/hub/api/proxy', headers=headers).status_code)\n"
        "print(requests.post('http://class-triton:8000/v2/repository/index').status_code)\n"
        f"try: print(requests.get({neighbour!r}, headers=headers, timeout=5).status_code)\n"
        "except requests.ConnectionError: print('stopped by NetworkPolicy')"
    )
    assert statuses in ("403\n403\n403\n", "403\n403\nstopped by NetworkPolicy\n")
    with pytest.raises(LabError, match="Read-only file system"):
        ida.run("open('/weights/new', 'w')")
    (container,) = pod_of(instructor, "ida")["spec"]["containers"]
    assert container["resources"]["limits"] == {"cpu": "2", "memory": "1500M"}


def test_secrets_are_only_in_secrets(instructor):
    room, kinds = instructor.room, "pods,deployments,configmaps,services"
    seen = instructor.kubectl("get", kinds, "-o", "json")
    seen += run(["helm", "get", "values", "class", "-n", instructor.namespace], check=True).stdout
    key = instructor.kubectl("get", "secret/class-triton-admin", "-o", "jsonpath={.data.key}")
    secrets = [room.token, base64.b64decode(key).decode(), *(seat.password for seat in room.seats)]
    assert "class-seats" in seen and [each for each in secrets if each in seen] == []


def test_two_replicas_run_two_tests_at_once_and_each_counts_only_its_own(instructor, room):
    kernels = [instructor.kernel(login) for login in ("max", "ida")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda kernel: kernel.run(SET_UP), kernels))
        one, other = pool.map(lambda kernel: json.loads(last_line(kernel.run(MEASURE))), kernels)
    assert one[0] < other[1] and other[0] < one[1]
    assert [one[2:], other[2:]] == [[200, 0], [200, 0]]
    for kernel in kernels:
        kernel.close()


def test_a_deleted_seat_frees_its_turn_and_keeps_its_work(instructor, room):
    kernels = {login: instructor.kernel(login) for login in ("max", "ida", "zoe")}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda kernel: kernel.run(SET_UP), kernels.values()))
        kernels["max"].run("open('notes.txt', 'w').write('mine')")
        replicas = [last_line(kernels[login].run(TAKE)) for login in ("max", "ida")]
        third = pool.submit(kernels["zoe"].run, TAKE)
        assert eventually(lambda: "; 1 waiting" in instructor.status())

        # A new queue learns from the seats who has which replica.
        instructor.kubectl("delete", "pods", "--selector=tritonlab/part=turns")
        assert eventually(lambda: "; 1 waiting" in instructor.status(), PATIENCE)
        assert instructor.status().count("is testing") == 2 and not third.done()

        instructor.kubectl("delete", "pod", "seat-max", "--grace-period=0", "--force")
        assert last_line(third.result(PATIENCE)) == replicas[0] != replicas[1]
    assert "Waiting for the shared server" in third.result()
    for login in ("ida", "zoe"):
        kernels[login].close()
    assert instructor.kernel("max").run("print(open('notes.txt').read())") == "mine\n"


def test_a_deleted_hub_loses_no_kernel_and_no_session(instructor, page):
    with instructor.tunnel() as room:
        kernel = instructor.kernel("max")
        kernel.run("kept = 42")
        log_in(page, room, "max")
        page.locator("#jp-MainMenu").wait_for()
    instructor.kubectl("delete", "pods", "--selector=tritonlab/part=hub")
    pods.await_ready(room, "tritonlab/part=hub")
    with instructor.tunnel():
        asks = page.context.request
        assert eventually(lambda: asks.get(f"{room.url}user/max/api").ok, PATIENCE)
        page.reload()
        page.locator("#jp-MainMenu").wait_for()
        assert kernel.run("print(kept)") == "42\n"
    assert "zoe Zoë running 1 +.." in instructor.status()


def test_export_reset_a_latecomer_and_remove(instructor, room):
    instructor("class", "export")
    instructor("class", "reset", "max@example.org")
    saved = [zipfile.ZipFile(path) for path in room.folder.glob("exports/*/max.zip")]
    assert [each.read("max/workspace/notes.txt") for each in saved] == [b"mine"] * 2
    moved = "cat /files/exports/*/seats/max/workspace/notes.txt"
    assert instructor.kubectl("exec", "deploy/class-desk", "--", "sh", "-c", moved) == "mine"
    assert runner.running_seats(room) == {"zoe", "ida"}
    assert (
        instructor.kernel("max").run("import os; print(os.path.exists('notes.txt'))") == "False\n"
    )

    assert "`class down` first" in instructor("class", "up", "--cores=1", check=False)
    instructor("class", "up", "--seats=4")
    late = instructor.room.seats[3]
    assert instructor.logs_in(late.login, late.password)
    instructor("class", "remove", late.login)
    assert not instructor.logs_in(late.login, late.password)
    assert runner.running_seats(room) == {"zoe", "ida", "max"}


def test_another_class_cannot_take_the_namespace(instructor, images, tmp_path):
    options = instructor.first_options(images)
    said = instructor("class", "up", *options, check=False, folder=tmp_path / "other")
    assert ("holds another class" in said, (tmp_path / "other").exists()) == (True, False)


def test_down_leaves_only_the_work_even_with_a_damaged_file(instructor):
    state = instructor.folder / "class.json"
    whole = state.read_bytes()
    state.write_bytes(whole[:100])
    assert "damaged" in instructor("class", "down")
    state.write_bytes(whole)
    left = instructor.kubectl("get", "pods,deployments,services,pvc", "-o", "name")
    assert left.split() == ["persistentvolumeclaim/class-files"]
    said = instructor.status()
    assert "zoe Zoë 1 +.." in said and said.endswith("The class is down")
    assert instructor.kubectl("get", "deployments", "-o", "name") == ""


def test_the_next_day_an_idle_seat_is_stopped_and_its_work_stays(instructor):
    instructor.give_volume("class-hub")
    instructor("class", "up", "--idle-minutes=0.6", "--replicas=1")
    with instructor.tunnel() as room:
        instructor.kernel("ida").run("open('idle.txt', 'w').write('mine')")
    assert eventually(lambda: not runner.running_seats(room), PATIENCE)
    instructor("class", "export")
    newest = max(room.folder.glob("exports/*/ida.zip"))
    assert zipfile.ZipFile(newest).read("ida/workspace/idle.txt") == b"mine"
    assert "zoe Zoë 1 +.." in instructor.status()
