"""Measuring, tracing and rolling out, with the real perf_analyzer and the real server."""

import contextlib
import json
import threading

import pytest
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually, tritonlab

from tritonlab import LabError, bench
from tritonlab.bench.ladder import run_scenario
from tritonlab.bench.scenario import Rung, Scenario, SearchRange
from tritonlab.course import Lesson
from tritonlab.course.agreement import batched_against_single
from tritonlab.server import EmbeddedServer
from tritonlab_tools import repository
from tritonlab_tools.client.calls import call, call_together

TEXTS = bench.Workload(["one", "two", "three", "four"])


@pytest.fixture(scope="module")
def lab(tmp_path_factory, cpu_weights):
    workspace = tmp_path_factory.mktemp("workspace")
    with contextlib.chdir(workspace):
        lab = Lesson("03", workspace=workspace)
        yield lab
        lab.close()


@pytest.fixture(scope="module")
def shout(lab):
    """Batches, takes at least 100 ms for an execution, and refuses upper-case text."""
    return lab.load("slow-shout")


def test_a_sweep_reports_each_levels_own_requests_and_batches(shout, capsys):
    alone, crowd = bench.sweep(shout, TEXTS, concurrency=[1, 8], requests=4)
    assert (alone.concurrency, len(alone.latencies_ms), alone.batch_sizes) == (1, 4, {1: 4})
    assert sum(size * count for size, count in crowd.batch_sizes.items()) == 8
    assert crowd.mean_batch > 1
    assert 100 <= alone.compute_ms < alone.queue_ms + alone.compute_ms <= alone.mean_ms
    assert "--concurrency-range 8 --request-count 8" in capsys.readouterr().out
    assert list(bench.table([alone, crowd]).index) == ["1 caller", "8 callers"]


@pytest.mark.parametrize("rate", [0.8, 1, 1.5])
def test_a_slow_machines_rate_is_one_level_of_load(shout, rate):
    run = bench.measure(shout, TEXTS, rate=rate, requests=2)
    assert (run.rate, len(run.latencies_ms)) == (rate, 2)


def test_a_search_says_when_no_rate_or_every_rate_is_within_the_budget(shout):
    rates = {"low": 20, "high": 30, "step": 5, "window": 2}
    assert bench.highest_rate(shout, TEXTS, budget_ms=50, **rates).best is None
    generous = bench.highest_rate(shout, TEXTS, budget_ms=600_000, **rates)
    assert [run.rate for run in generous.runs] == [20, 30]
    assert "try higher" in repr(generous)


def test_a_search_goes_on_below_an_overload_that_stayed_within_the_budget(shout):
    search = bench.highest_rate(
        shout, TEXTS, budget_ms=600_000, low=10, high=250, step=120, window=40
    )
    assert [run.rate for run in search.runs] == [10, 250, 130]


def test_a_run_is_stopped_before_it_fills_the_memory(shout, monkeypatch):
    monkeypatch.setattr(bench.analyzer, "MAX_MEGABYTES", 1)
    with pytest.raises(LabError, match="stopped at 1 MB of memory"):
        bench.measure(shout, TEXTS, requests=100)


def test_a_scenarios_search_stays_near_the_servers_top_speed(lab):
    search = SearchRange(low=20, high=100_000, step=100_000, window=8)
    rung = Rung("search", requests=64, search=search)
    scenario = Scenario("Too high", "slow-shout", "unused", (rung,), 60_000, repeats=1)

    def serve(config, parameters):
        return EmbeddedServer(lab.workspace / "practice", models=["slow-shout"])

    most_rows = repository.read_config(lab.workspace / "practice/slow-shout")["max_batch_size"]
    (result,) = run_scenario(scenario, TEXTS, serve).rungs
    assert len(result.levels) == 2
    assert max(run.rate for run in result.levels) <= 1.1 * most_rows / 0.1


def test_a_comparison_counts_errors_and_keeps_the_other_side(lab, shout):
    some_loud = bench.Workload(["one", "TWO", "three", "FOUR"])
    models = {"tolerant": lab.load("word-count"), "strict": shout}
    results = bench.compare(models, some_loud, concurrency=2, requests=4, repeats=2)
    assert [(len(rung.runs), rung.errors) for rung in results.rungs] == [(2, 0), (0, 2)]
    assert "loud enough" in results.report()


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        ({"concurrency": 0}, "concurrency is 0"),
        ({"concurrency": 2, "rate": 2}, "not both"),
        ({"rate": 2, "distribution": "random"}, "constant or poisson"),
    ],
)
def test_an_impossible_load_is_refused(shout, load, cause):
    with pytest.raises(LabError, match=cause):
        bench.measure(shout, TEXTS, requests=4, **load)


def test_traces_group_requests_as_the_servers_counters_do(lab, shout):
    with grpcclient.InferenceServerClient(shout.grpc) as client:
        settings = {"trace_level": ["TIMESTAMPS"], "trace_rate": "1", "log_frequency": "1"}
        client.update_trace_settings(shout.name, settings)
        run = bench.measure(shout, TEXTS, concurrency=11, requests=11)
        client.update_trace_settings(shout.name, {"trace_level": ["OFF"]})
    executions = [trace.execution for trace in lab.traces(shout)]
    sizes = sorted(executions.count(number) for number in set(executions))
    assert sizes == [size for size, count in run.batch_sizes.items() for _ in range(count)]
    assert lab.traces(shout) == []


def test_cache_hits_are_counted(lab):
    scratch = lab.scratch("slow-shout")
    scratch.configure("response_cache { enable: true }")
    run = bench.measure(lab.load(scratch.name), TEXTS, requests=12)
    assert (run.cache_hits, run.batch_sizes) == (8, {1: 4})


def test_a_rollout_and_a_rollback_fail_no_request(lab):
    scratch = lab.scratch("language-id", "naive-batching")
    model, stop, replies = lab.load(scratch.name), threading.Event(), []

    def keep_calling():
        while not stop.wait(0.01):
            replies.extend(call_together(model, [{"INPUT_TEXT": [["Wo ist der Bahnhof?"]]}] * 2))

    caller = threading.Thread(target=keep_calling)
    caller.start()
    with grpcclient.InferenceServerClient(model.grpc) as client:
        try:
            for version in ("2", "1"):
                scratch.configure(f"version_policy {{ specific {{ versions: {version} }} }}")
                client.load_model(model.name)
                assert client.get_model_metadata(model.name).versions == [version]
                enough = len(replies) + 20
                assert eventually(lambda enough=enough: len(replies) > enough)
        finally:
            stop.set()
            caller.join()
    assert {(reply.status, str(reply.outputs.get("SRC_LANG"))) for reply in replies} == {
        ("OK", "[['deu']]")
    }


def test_an_edit_to_a_called_model_is_loaded_with_its_caller(lab):
    config = lab.workspace / "practice/relay/config.pbtxt"
    scratch = lab.scratch("slow-shout")
    config.write_text(config.read_text().replace("slow-shout", scratch.name))
    assert call(lab.load("relay"), {"INPUT_TEXT": "go on"}).outputs["LOUD_TEXT"] == ["GO ON"]
    scratch.edit("1/model.py", "row.upper()", "row.title()")
    assert call(lab.load("relay"), {"INPUT_TEXT": "go on"}).outputs["LOUD_TEXT"] == ["Go On"]


def test_every_config_pins_a_version_that_exists_and_keeps_the_tensors():
    for folder in (ROOT / "model_repository").iterdir():
        default = repository.read_config(folder)
        for name in [None, *(path.stem for path in folder.glob("configs/*"))]:
            config = repository.read_config(folder, name)
            (version,) = config["version_policy"]["specific"]["versions"]
            assert (folder / version / "model.py").exists()
            assert (config["input"], config["output"]) == (default["input"], default["output"])
            assert "response_cache" not in config


def test_the_command_runs_a_scenario_and_saves_results_that_open_again(tmp_path, cpu_weights):
    (tmp_path / "mine.txt").write_bytes("Où est la gare ?\r\n\r\nDanke.\r\n".encode("utf-8-sig"))
    (tmp_path / "mine.toml").write_text(
        'title = "Costs $5 or $x^"\nmodel = "fasttext-language-identification"\nsource = "unused"\n'
        "p95_budget_ms = 60000\nrepeats = 2\n"
        '[[rungs]]\nname = "closed"\nconcurrency = [1, 2]\nrequests = 10\nsoak = 1\n'
        '[[rungs]]\nname = "open"\nconfig = "fast"\nrate = [20]\nrequests = 20\n'
    )
    options = {"cwd": tmp_path, "env": {"TRITONLAB_WORKSPACE": tmp_path / "workspace"}}
    done = tritonlab("bench", "mine.toml", "--source", "mine.txt", **options)
    assert done.returncode == 0, done.stderr
    (saved,) = tmp_path.glob("workspace/results/mine-*.json")
    assert saved.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    stored = json.loads(saved.read_text())
    assert (stored["format"], stored["workload"][:7]) == (1, "2 texts")
    assert [(len(r["levels"]), len(r["runs"])) for r in stored["rungs"]] == [(2, 2), (1, 2)]
    assert stored["rungs"][0]["peak_memory_mb"] > 10
    assert tritonlab("bench", saved, **options).stdout.strip() in done.stdout


@pytest.mark.slow
def test_the_documents_scenario_runs_from_end_to_end(cpu_weights):
    done = tritonlab("bench", "documents", "--quick")
    assert (done.returncode, "440 lines" in done.stdout) == (0, True), done.stderr


@pytest.mark.slow
def test_the_ladder_runs_from_end_to_end(cpu_weights, tmp_path):
    for language in ("eng", "deu"):  # few, since two rungs translate all of them
        lines = (ROOT / f"data/sentences/{language}.txt").read_text().splitlines()
        (tmp_path / f"{language}.txt").write_text("\n".join(lines[:8]))
    texts = ["--source", tmp_path / "eng.txt", "--reference", tmp_path / "deu.txt"]
    done = tritonlab("bench", "ladder", "--quick", *texts)
    assert (done.returncode, "with no server" in done.stdout) == (0, True), done.stderr


def test_requests_that_ran_one_by_one_never_count_as_a_shared_batch():
    requests = [{"INPUT_TEXT": "a"}, {"INPUT_TEXT": "b"}]
    with EmbeddedServer(ROOT / "practice") as server:
        model = server.load("shout")
        assert not any(batched_against_single(model, requests).shared for _ in range(20))
