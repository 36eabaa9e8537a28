"""The shared server: its variants, its key, and load tests on it."""

import re
import stat
import threading

import nbformat
import psutil
import pytest
import requests
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually, python, started
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException

from tritonlab import LabError, bench, material
from tritonlab.bench.flags import Flags
from tritonlab.bench.scenario import read_scenario
from tritonlab.classroom.processes import is_alive
from tritonlab.course import Lesson
from tritonlab.server import EmbeddedServer, live
from tritonlab.settings import cache_folder
from tritonlab.sharing import guard, turns, variants
from tritonlab.weights.tracks import Track, load_track
from tritonlab_tools import repository
from tritonlab_tools.client.calls import call

LID = "fasttext-language-identification"
TEXTS = bench.Workload(["Where is the station?", "Wo ist der Bahnhof?"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cpu_weights):
    folder = tmp_path_factory.mktemp("shared")
    variants.prepare(folder, load_track("cpu"), "batching")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    options = {"config_name": "batching", "options": guard.guard_options(folder)}
    with EmbeddedServer(
        folder / variants.MODELS, models=[LID, f"{LID}--default"], **options
    ) as own:
        yield own


@pytest.fixture
def lid(server, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_URL", server.http.replace("127.0.0.1", "localhost"))
    monkeypatch.setenv("TRITONLAB_TURNS", str(tmp_path / "turns"))
    return server.endpoint(LID)


@pytest.mark.parametrize("track", ["cpu", "gpu"])
@pytest.mark.parametrize("config_name", [None, "naive-batching", "batching", "fast", "fastest"])
def test_all_that_lessons_ask_for_is_served_once(track, config_name):
    track = load_track(track)
    code = "\n".join(
        cell.source for path in material.lessons().values() for cell in nbformat.read(path, 4).cells
    )
    asked = re.findall(r'lab\.serve\("(.*?)"(?:, "(.*?)")?\)', code)
    ladder = read_scenario(ROOT / "configs/bench/ladder-short.toml")
    asked += [(ladder.model, rung.config) for rung in ladder.rungs]
    asked.append(("into-english", None))  # as `documents` does
    files = [
        repository.config_path(*source) for source in variants.plan(track, config_name).values()
    ]
    assert len(asked) > 10
    for role, config in asked:
        model = ROOT / "model_repository" / track.models.get(role, role)
        of_an_engine = role in ("t5", "gpt", "ensemble", "vllm_model")
        elsewhere = of_an_engine or (variants.optional_configs(role) and track.name == "cpu")
        assert files.count(repository.config_path(model, config)) == (not elsewhere)


def test_a_variant_has_the_courses_own_config_and_the_tracks_weights(tmp_path, cpu_weights):
    elsewhere = str(cache_folder() / "fasttext-small-1")
    track = Track("other", load_track("cpu").models, {LID: elsewhere})
    variants.prepare(tmp_path, track, "batching")
    for name, (source, config) in variants.plan(track, "batching").items():
        expected = repository.read_config(source, config)
        if source.name == LID:
            expected["parameters"]["weights"]["string_value"] = elsewhere
        assert repository.read_config(tmp_path / variants.MODELS / name, "batching") == expected


def test_the_key_is_private_random_and_kept(folder, tmp_path):
    keys = []
    for _ in range(2):
        variants.prepare(tmp_path, load_track("cpu"), None)
        keys.append((tmp_path / guard.KEY).read_text())
    assert keys[0] == keys[1] != (folder / guard.KEY).read_text()
    assert {stat.S_IMODE((tmp_path / n).stat().st_mode) for n in (guard.KEY, guard.GUARD)} == {
        0o600
    }


def test_a_folder_of_the_users_own_is_not_overwritten(tmp_path):
    (tmp_path / variants.MODELS / "mine").mkdir(parents=True)
    with pytest.raises(LabError, match="not made by tritonlab"):
        variants.prepare(tmp_path, load_track("cpu"), None)
    assert (tmp_path / variants.MODELS / "mine").exists()


@pytest.mark.parametrize(
    ("path", "method"),
    [
        ("repository/index", lambda client, **h: client.get_model_repository_index(**h)),
        (f"repository/models/{LID}/load", lambda client, **h: client.load_model(LID, **h)),
        (
            "repository/models/translate/unload",
            lambda client, **h: client.unload_model("translate", **h),
        ),
        (
            "systemsharedmemory/unregister",
            lambda client, **h: client.unregister_system_shared_memory(**h),
        ),
        ("logging", lambda client, **h: client.update_log_settings({}, **h)),
        ("trace/setting", lambda client, **h: client.update_trace_settings(**h)),
        (f"models/{LID}/trace/setting", lambda client, **h: client.update_trace_settings(LID, **h)),
    ],
)
def test_a_control_needs_the_key_over_http_and_grpc(server, folder, path, method):
    key = (folder / guard.KEY).read_text().strip()
    url, grpc_header = (
        f"http://{server.http}/v2/{path}",
        f"triton-grpc-protocol-{guard.KEY_HEADER}",
    )
    with grpcclient.InferenceServerClient(server.grpc) as client:
        for headers in ({}, {guard.KEY_HEADER: "wrong", grpc_header: "wrong"}):
            assert requests.post(url, json={}, headers=headers).status_code == 403
            with pytest.raises(InferenceServerException, match="restricted"):
                method(client, headers=headers)
        assert requests.post(url, json={}, headers={guard.KEY_HEADER: key}).ok
        method(client, headers={grpc_header: key})


def test_a_lesson_gets_each_variant_there_and_only_small_models_of_its_own(
    lid, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    lab = Lesson("04", "gpu", workspace=tmp_path / "workspace")
    try:
        (lab.workspace / lab.folder("language-id") / "config.pbtxt").write_text("edited {")
        plain, batched = lab.serve("language-id"), lab.serve("language-id", "batching")
        assert (plain.name, batched.name) == (f"{LID}--default", LID)
        assert [live.config(model)["max_batch_size"] for model in (plain, batched)] == [0, 64]
        assert lab.folder("translator") == "model_repository/seamless-m4t-v2-large"
        assert lab.scratch("translator").name == "scratch-t5-translate"
        own = lab.load("language-id", "batching")
        assert call(own, {"INPUT_TEXT": [[TEXTS.texts[1]]]}).outputs["SRC_LANG"] == [["deu"]]
        lab.unload("language-id", "batching")
        assert call(batched, {"INPUT_TEXT": [["Hello"]]}).status == "OK"

        scenario = tmp_path / "both.toml"
        scenario.write_text(
            f'title = "t"\nmodel = "{LID}"\nsource = "data/sentences/eng.txt"\nrepeats = 1\n'
            'p95_budget_ms = 60000\n[[rungs]]\nname = "a"\nconcurrency = [1]\nrequests = 7\n'
        )
        before = live.counters(plain)
        lab.bench(str(scenario))
        assert (live.counters(plain) - before).answered in (7, 14)  # a stalled run is repeated
    finally:
        lab.close()


@pytest.mark.parametrize("load", [{"concurrency": 1}, {"concurrency": 16}, {"rate": 100}])
def test_a_test_by_itself_shows_no_other_traffic(lid, load, capsys):
    run = bench.measure(lid, TEXTS, requests=150, **load)
    assert (run.other_requests, "other people" in capsys.readouterr().out) == (0, False)
    assert "other traffic" not in bench.table([run])


@pytest.mark.parametrize(("name", "text"), [(LID, [["Hi"]]), (f"{LID}--default", "Hi")])
def test_a_result_counts_other_traffic_on_any_model(lid, server, name, text, capsys):
    def interfere():
        eventually(lambda: live.counters(lid).answered > before)
        for _ in range(3):
            call(server.endpoint(name), {"INPUT_TEXT": text})

    before = live.counters(lid).answered
    other = threading.Thread(target=interfere)
    other.start()
    run = bench.measure(lid, TEXTS, rate=4, requests=12, quiet=True)
    other.join()
    assert list(bench.table([run])["other traffic"]) == [run.other_requests] == [3]
    assert "also answered 3 request(s)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--concurrency-range 257", "256 callers"),
        ("--concurrency-range=1:999:2", "may have 999"),
        ("--concurrency-range 1:0 -l 5", "may have inf"),
        ("--request-rate-range 2 --request-count 1000", "would take 500"),
    ],
)
def test_a_load_over_the_caps_is_refused_unsent(lid, flags, cause):
    before = live.counters(lid)
    with pytest.raises(LabError, match=cause):
        bench.perf_analyzer(f"-m {LID} -u{lid.http} {flags}")
    assert live.counters(lid) == before


def test_a_turn_ends_at_its_cap(lid, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITONLAB_TURN_SECONDS", "1")
    with pytest.raises(LabError, match="all that a turn on the shared server lasts"):
        bench.perf_analyzer(f"-m {LID} -u {lid.http} --request-count 100000000")
    with pytest.raises(LabError, match="Deadline Exceeded"):
        bench.answers(lid, TEXTS.sample(20_000))
    assert turns.queue(tmp_path / "turns") == {}


def test_a_killed_kernel_frees_its_turn_and_its_load_stops(lid, monkeypatch, capsys):
    monkeypatch.setenv("JUPYTERHUB_USER", "ada")
    hog = f"""
        from tritonlab import bench
        bench.perf_analyzer("-m {LID} -u {lid.http} --request-count 100000000")
    """
    before, runs, shown = live.counters(lid).answered, [], []
    with started(python(hog)) as kernel:
        assert eventually(lambda: live.counters(lid).answered > before)
        (analyzer,) = psutil.Process(kernel.pid).children()
        waiter = threading.Thread(target=lambda: runs.append(bench.measure(lid, TEXTS, requests=5)))
        waiter.start()
        assert eventually(lambda: shown.append(capsys.readouterr().out) or "Wait" in "".join(shown))
        assert (f"ada is testing {LID}" in "".join(shown), runs) == (True, [])
    waiter.join(120)
    assert (len(runs[0].latencies_ms), is_alive(analyzer)) == (5, False)


def test_only_load_on_the_shared_server_takes_a_turn(lid, closed_port, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("TRITON_URL", f"127.0.0.1:{closed_port}")
        elsewhere.setenv("TRITON_GRPC_URL", f"127.0.0.1:{closed_port}")
        bench.measure(lid, TEXTS, requests=2)
    assert not (tmp_path / "turns").exists()
    bench.measure(lid, TEXTS, requests=2)
    assert (tmp_path / "turns").exists()


FLAGS = ["-m", "-t", "-i", "--concurrency-range", "--request-count", "--request-rate-range", "--"]


@given(st.lists(st.sampled_from(FLAGS) | st.text("01.:-=xmi", max_size=6), max_size=6))
def test_any_arguments_are_read_without_a_crash(words):
    assert Flags(words).callers >= 0
