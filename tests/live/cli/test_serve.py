"""`tritonlab serve`, and lessons that attach to such a server."""

import contextlib
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from helpers import CONFIG, ROOT, Footprint, ask, eventually, started, tritonlab, write_model

from tritonlab import LabError
from tritonlab.bench import perf_analyzer
from tritonlab.course import Lesson
from tritonlab.server import EmbeddedServer, Endpoint, live, network
from tritonlab_tools.client.calls import call

LID = "fasttext-language-identification"


@contextlib.contextmanager
def serving(*arguments):
    port = network.free_http_port()
    command = [sys.executable, "-m", "tritonlab", "serve", *arguments, "--http-port", str(port)]
    with started(command) as process:
        printed = ""
        while "Ctrl-C" not in printed:
            printed += process.stdout.readline() or pytest.fail(f"serve ended: {printed}")
        yield process, port, printed


@pytest.fixture(scope="module")
def shared_port(cpu_weights):
    with serving("--model", LID) as (_, port, _):
        yield port


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_lesson(url):
        monkeypatch.setenv("TRITON_URL", url)
        opened.append(Lesson("01", workspace=tmp_path))
        return opened[-1]

    yield open_lesson
    for lab in opened:
        lab.close()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_loads_any_repository_prints_its_command_and_stops_cleanly(tmp_path, stop):
    write_model(tmp_path)
    (tmp_path / ".ipynb_checkpoints").mkdir()
    with serving(tmp_path) as (process, port, printed):
        (command,) = (line.split()[1:] for line in printed.splitlines() if line.startswith("$ "))
        footprint = Footprint(command[0])
        assert footprint.triton().cmdline() == command
        assert ask(Endpoint("echo", "", f"127.0.0.1:{port + 1}")) == "hi"
        assert "nv_inference_count" in requests.get(f"http://127.0.0.1:{port + 2}/metrics").text
        process.send_signal(stop)
        assert process.wait(60) == 0
        footprint.assert_gone()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--config-name", "fats"], "no config named 'fats'"),
        (["serve", "--model", "t5-translat"], "Did you mean 't5-translate'?"),
        (["serve", "nowhere"], "nowhere is not a folder"),
        (["serve", ROOT / "practice/hello"], "is one model, not a repository"),
        (["serve", "--http-port", "70000"], "1024 to 65533"),
        (["run", "99"], "These exist: 01, 02"),
        (["run", "01", "--record", "--solutions"], "unanswered lesson"),
        (["bench", "lader"], "Did you mean 'ladder'?"),
        (["bench", "ladder", "--source", "nowhere.txt"], "Cannot read nowhere.txt"),
        (["fetch", "--track", "tpu"], "These exist: cpu, gpu"),
    ],
)
def test_a_wrong_call_gets_its_cause_and_no_traceback(arguments, cause):
    done = tritonlab(*arguments)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_lesson_calls_the_shared_server_but_loads_on_its_own(shared_port, lesson):
    lab = lesson(f"http://127.0.0.1:{shared_port}/")
    lid = lab.serve("language-id")
    assert lid == Endpoint(LID, f"127.0.0.1:{shared_port}", f"127.0.0.1:{shared_port + 1}")
    assert call(lid, {"INPUT_TEXT": "Where is the station?"}).outputs["SRC_LANG"] == ["eng"]
    assert lab.serve("hello").http == lab.load("language-id").http != lid.http
    with pytest.raises(LabError, match="does not serve 't5-translate'"):
        lab.serve("translator")


def test_a_shared_server_under_another_config_is_refused(lesson, cpu_weights):
    with (
        EmbeddedServer(ROOT / "model_repository", models=[LID], config_name="batching") as other,
        pytest.raises(LabError, match=r"max_batch_size 64, the batcher on.*needs max_batch_size 0"),
    ):
        lesson(other.http).serve("language-id")


def test_a_wrong_triton_url_says_what_to_do(shared_port, closed_port, lesson):
    for port in (closed_port, shared_port + 1, shared_port + 2):
        with pytest.raises(LabError, match="Give Triton's HTTP port"):
            lesson(f"127.0.0.1:{port}")


def test_perf_analyzer_sends_the_requests_that_it_reports(shared_port, capsys):
    def served():
        stats = requests.get(f"http://127.0.0.1:{shared_port}/v2/models/{LID}/stats").json()
        return stats["model_stats"][0]["inference_count"]

    before = served()
    data = json.dumps(str(ROOT / "data/perf-language-id.json"), ensure_ascii=False)
    run = perf_analyzer(
        f"-m {LID} -u 127.0.0.1:{shared_port} --input-data {data} --request-count 30"
    )
    printed = capsys.readouterr()
    assert len(run.latencies_ms) == 30
    assert served() - before == 30 * (1 + printed.err.count("lost count"))
    assert f"$ perf_analyzer -m {LID}" in printed.out


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_perf_analyzer_that_stalls_after_its_last_answer_is_run_again(tmp_path, protocol):
    def freeze_once_it_has_sent_all():
        assert eventually(lambda: live.counters(echo).answered)
        children = psutil.Process().children()
        next(child for child in children if child.name() == "perf_analyzer").suspend()

    write_model(tmp_path, answer="time.sleep(1)")
    with EmbeddedServer(tmp_path) as server, ThreadPoolExecutor() as pool:
        echo = server.load("echo")
        pool.submit(freeze_once_it_has_sent_all)
        flags = f"-m echo -i {protocol} -u {getattr(server, protocol)} --concurrency-range 3"
        assert len(perf_analyzer(f"{flags} --request-count 3", timeout=60).latencies_ms) == 3
        assert live.counters(echo).answered == 6


ANSWERS_LATER = """
import threading

def later(model, requests):
    (sender,) = (request.get_response_sender() for request in requests)
    response = pb_utils.InferenceResponse([pb_utils.Tensor("OUT", np.array(["a"], dtype=object))])
    final = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL
    threading.Timer(5, sender.send, [response, final]).start()

TritonPythonModel.execute = later
"""


@pytest.mark.parametrize("decoupled", [False, True])
def test_a_slow_answer_is_not_taken_for_a_stall(tmp_path, monkeypatch, decoupled):
    monkeypatch.setattr("tritonlab.bench.analyzer.LOOK_EVERY_SECONDS", 2)
    config = CONFIG + "model_transaction_policy { decoupled: true }" * decoupled
    folder = write_model(tmp_path, answer="time.sleep(5)", config=config)
    with (folder / "1/model.py").open("a") as code:
        code.write(ANSWERS_LATER * decoupled)
    with EmbeddedServer(tmp_path) as server:
        echo = server.load("echo")
        flags = f"-m echo -i grpc -u {server.grpc} --async --request-count 1"
        perf_analyzer(flags + " --streaming" * decoupled)
        assert live.counters(echo).answered == 1


def test_an_export_that_a_nan_cuts_short_is_measured_again_or_explained(tmp_path):
    config = CONFIG.replace('"OUT", data_type: TYPE_STRING', '"OUT", data_type: TYPE_FP32')
    for name, number in [("once", 'next(NUMBERS, "1")'), ("always", '"nan"')]:
        number = f"time.sleep(0.3) or {number}"  # too slow for perf_analyzer to lose count
        folder = write_model(tmp_path, name, number, top='NUMBERS = iter(["nan"])', config=config)
        code = folder / "1/model.py"
        code.write_text(code.read_text().replace("dtype=object", "dtype=np.float32"))
    with EmbeddedServer(tmp_path, models=["once", "always"]) as server:
        flags = f"-i grpc -u {server.grpc} --request-count 3"
        assert len(perf_analyzer(f"-m once {flags}").latencies_ms) == 3
        assert live.counters(server.endpoint("once")).answered == 6
        with pytest.raises(LabError, match="cannot write NaN"):
            perf_analyzer(f"-m always {flags}")


@pytest.mark.parametrize(("flags", "cause"), [("-m nope", "nope"), (f"-m {LID} --nope", "--nope")])
def test_a_perf_analyzer_failure_raises_with_its_cause(shared_port, flags, cause):
    with pytest.raises(LabError, match=f"(?s)status 99.*{cause}"):
        perf_analyzer(f"-u 127.0.0.1:{shared_port} {flags}")
