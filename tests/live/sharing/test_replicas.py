"""Turns at two real Tritons, through the queue that a class on a cluster has."""

import contextlib
import sys

import pytest
import requests
from helpers import ROOT, eventually, python, started

from tritonlab import LabError, bench
from tritonlab.server import EmbeddedServer, live, network
from tritonlab.sharing import loads, replica_turns

LID = "fasttext-language-identification"
TEXTS = bench.Workload(["Where is the station?", "Wo ist der Bahnhof?"])


@pytest.fixture(scope="module")
def replicas(cpu_weights):
    with contextlib.ExitStack() as stack:
        servers = (EmbeddedServer(ROOT / "model_repository", models=[LID]) for _ in range(2))
        yield [stack.enter_context(server).endpoint(LID) for server in servers]


@pytest.fixture(scope="module")
def queue(replicas):
    address = f"127.0.0.1:{network.free_http_port()}"
    program = [sys.executable, "-m", "tritonlab.sharing.queue_server", address]
    with started([*program, *(replica.http for replica in replicas)]):
        yield address


@pytest.fixture
def front(replicas, queue, monkeypatch):
    """The address that lessons know, which is the first replica's."""
    monkeypatch.setenv("TRITON_URL", replicas[0].http)
    monkeypatch.setenv("TRITON_TURNS_URL", queue)
    return replicas[0]


def test_a_test_goes_to_the_free_replica_and_reads_its_counters(front, replicas, queue):
    with loads.turn(front, 1), loads.turn(front, 1) as second:
        assert len(replica_turns.describe(queue)["testing"]) == 2
    replica_turns._last_replica[queue] = front.http
    with loads.turn(front, 1) as taken:
        assert taken == front and second in replicas
        before = [live.counters(replica).answered for replica in replicas]
        run = bench.measure(front, TEXTS, requests=300, quiet=True)
        assert bench.answers(front, TEXTS) == ["eng", "deu"]
    assert (sum(run.batch_sizes.values()), run.other_requests) == (300, 0)
    after = [live.counters(replica).answered for replica in replicas]
    assert (after[0] - before[0], after[1] - before[1] >= 302) == (0, True)


@pytest.mark.slow
def test_a_killed_owner_frees_its_replica_and_a_live_one_keeps_its_own(front, queue, capsys):
    program = python(f"""
        from tritonlab.sharing import replica_turns
        with replica_turns.turn({queue!r}, "zoë\\x1b is testing", lambda why: None) as replica:
            print(replica)
            input()
    """)
    with loads.turn(front, 1) as kept, started(program, stdin=-1) as doomed:
        theirs = doomed.stdout.readline().strip()
        assert "zoë is testing" in replica_turns.describe(queue)["testing"]
        doomed.kill()
        with loads.turn(front, 1) as freed:
            assert freed.http == theirs != kept.http
    assert "2 testing, and 0 ahead of you" in capsys.readouterr().out
    assert eventually(lambda: not replica_turns.describe(queue)["testing"])


def test_odd_requests_are_refused_and_join_nothing(front, queue):
    with loads.turn(front, 1):
        for odd in ({"place": "nan"}, {"label": "x" * 201}, {"replica": "elsewhere:1"}):
            answer = requests.put(f"http://{queue}/tickets/odd", params=odd, timeout=30)
            assert answer.status_code in (410, 422)
        assert len(replica_turns.describe(queue)["testing"]) == 1


def test_a_queue_that_does_not_answer_is_named(front, closed_port, monkeypatch):
    monkeypatch.setenv("TRITON_TURNS_URL", f"127.0.0.1:{closed_port}")
    monkeypatch.setattr(replica_turns, "PATIENCE_SECONDS", 0)
    with pytest.raises(LabError, match="no queue for load tests answers there"):
        bench.measure(front, TEXTS, requests=10)
