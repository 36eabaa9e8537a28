"""`explain`, on logs that the real server writes here."""

import io
import runpy
import shutil
import tracemalloc

import pytest
from helpers import DATA, ROOT, tritonlab, tritonlab_here, write_model
from hypothesis import given
from hypothesis import strategies as st

from tritonlab.doctor import explain
from tritonlab.server import EmbeddedServer, LoadError


def read(text, encoding="utf-8"):
    return explain(io.BytesIO(text.encode(encoding)))


def saved(folder, text):
    (folder / "saved.log").write_text(text)
    return folder / "saved.log"


def causes(explanation):
    return {failure.model: failure.cause for failure in explanation.failures}


def failed_start(repository, *options):
    with pytest.raises(LoadError) as failure:
        EmbeddedServer(repository, options=["--load-model=*", *options])
    return failure.value.log


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    root = tmp_path_factory.mktemp("broken")
    for case in (1, 2, 5):
        shutil.copytree(ROOT / f"repairs/case-{case}/shout", root / f"case-{case}")
    write_model(root, "sound")
    return root


@pytest.fixture(scope="module")
def log(broken):
    return failed_start(broken)


def test_each_failed_model_gets_its_own_cause_and_the_noise_none(log):
    found = causes(read(log))
    assert set(found) == {"case-1", "case-2", "case-5"}
    assert "misspelt" in found["case-1"]
    assert "plain number" in found["case-2"]
    assert "lacks this package" in found["case-5"]


def test_the_other_log_format_and_a_pasted_table(broken, log):
    assert causes(read(failed_start(broken, "--log-format=ISO8601"))) == causes(read(log))
    table = "\n".join(line for line in log.split("\n") if line.startswith("|"))
    assert causes(read(table)) == {"case-5": causes(read(log))["case-5"]}


def test_a_hang_and_a_mended_model(tmp_path):
    assert "hangs" in causes(read(failed_start(ROOT / "repairs/case-4")))["shout"]
    write_model(tmp_path, initialize="1 / 0")
    with EmbeddedServer(tmp_path) as server:
        with pytest.raises(LoadError):
            server.load("echo")
        (failure,) = read(server.log()).failures
        assert ("ZeroDivisionError" in failure.message, failure.model) == (True, "echo")
        write_model(tmp_path)
        server.load("echo")
        assert read(server.log()).is_healthy
        assert tritonlab_here("explain", saved(tmp_path, server.log())).returncode == 0


def test_it_says_what_it_does_not_know():
    (failure,) = read('E0101 00:00:00.1 1 a.cc:1] "Something new"').failures
    assert (failure.cause, "is not recognised" in str(failure)) == (None, True)
    assert "log is not recognised" in str(read("a shopping list"))
    assert "ends while 'm' is loading" in str(read('I0101 00:00:00.1 1 a.cc:1] "loading: m:1"'))


def test_a_large_log_is_not_held_in_memory(tmp_path, log):
    with (tmp_path / "log").open("w") as file:
        file.write("x" * 20_000_000 + "\n")
        file.writelines(f'E0101 00:00:00.1 1 a.cc:1] "request {n} failed"\n' for n in range(9999))
        file.write(log)
    tracemalloc.start()
    found = explain(tmp_path / "log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found.failures), peak < 2_000_000) == (4, True)


@given(st.data())
def test_a_damaged_log_never_crashes_it(log, data):
    cut = data.draw(st.integers(0, len(log)))
    damaged = log[:cut].encode() + data.draw(st.binary()) + log[cut + 40 :].encode()
    found = explain(io.BytesIO(b" " + damaged))
    assert found.failures
    assert all(line.isprintable() for line in str(found).split("\n"))


def test_the_command(log, tmp_path):
    done = tritonlab("explain", "-", input=log)
    assert (done.returncode, done.stdout) == (1, f"{read(log)}\n")
    assert tritonlab_here("explain", tmp_path).returncode == 2
    for unknown in ("", "a shopping list", "I0101 00:00:00.1 1 kubelet.go:1] Started"):
        assert tritonlab_here("explain", saved(tmp_path, unknown)).returncode == 2


def test_every_sample_log_has_one_known_failure():
    logs = list((DATA / "faults/logs").iterdir())
    assert [[bool(f.cause) for f in explain(log).failures] for log in logs] == [[True]] * 16


def test_the_troubleshooting_page_is_up_to_date():
    maker = runpy.run_path(str(ROOT / "docs/make_troubleshooting.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"]()
