"""Measuring, tracing and rolling out, with the real perf_analyzer and the real server."""

import contextlib
import threading

import pytest
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually

from tritonlab import LabError, bench
from tritonlab.course import Lesson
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
    # Triton stops its clock just after it has answered, so its sum can pass the client's time.
    assert 100 <= alone.compute_ms < alone.queue_ms + alone.compute_ms < 1.5 * alone.mean_ms
    assert "--concurrency-range 8 --request-count 8" in capsys.readouterr().out
    assert list(bench.table([alone, crowd]).index) == ["1 caller", "8 callers"]


def test_a_run_is_stopped_before_it_fills_the_memory(shout, monkeypatch):
    monkeypatch.setattr(bench.analyzer, "MAX_MEGABYTES", 1)
    with pytest.raises(LabError, match="stopped at 1 MB of memory"):
        bench.measure(shout, TEXTS, requests=100)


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
            files = {"python": "model.py", "onnxruntime": "model.onnx*", None: "README.md"}
            assert list((folder / version).glob(files[config.get("backend")]))
            assert (config["input"], config["output"]) == (default["input"], default["output"])
            assert "response_cache" not in config
