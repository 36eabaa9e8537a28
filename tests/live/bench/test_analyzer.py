"""Running perf_analyzer, and getting past its own faults."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
import requests
from helpers import CONFIG, ROOT, eventually, write_model

from tritonlab import LabError
from tritonlab.bench import perf_analyzer
from tritonlab.server import EmbeddedServer, live
from tritonlab.server.quick_loading import IMPORT_ONCE

LID = "fasttext-language-identification"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return tmp_path_factory.mktemp("repository")


@pytest.fixture(scope="module")
def server(repository, cpu_weights):
    with EmbeddedServer(
        ROOT / "model_repository", repository, models=[LID], options=[IMPORT_ONCE]
    ) as server:
        yield server


def test_perf_analyzer_sends_the_requests_that_it_reports(server, capsys):
    def served():
        stats = requests.get(f"http://{server.http}/v2/models/{LID}/stats").json()
        return stats["model_stats"][0]["inference_count"]

    before = served()
    data = json.dumps(str(ROOT / "data/perf-language-id.json"), ensure_ascii=False)
    run = perf_analyzer(f"-m {LID} -u {server.http} --input-data {data} --request-count 30")
    printed = capsys.readouterr()
    assert len(run.latencies_ms) == 30
    assert served() - before == 30 * (1 + printed.err.count("lost count"))
    assert f"$ perf_analyzer -m {LID}" in printed.out


def test_a_run_that_ends_before_perf_analyzer_reads_the_counters_is_run_again(server):
    readings = []

    class Relay(BaseHTTPRequestHandler):
        """Passes everything on to Triton, but holds the first readings of the counters back."""

        def do_GET(self):
            if self.path.endswith("/stats"):
                readings.append(self.path)
                time.sleep(1.5 if len(readings) <= 2 else 0)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = f"http://{server.http}{self.path}"
            headers = {**self.headers, "Accept-Encoding": "identity"}
            reply = requests.request(self.command, url, data=body, headers=headers)
            self.send_response(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    data = json.dumps(str(ROOT / "data/perf-language-id.json"), ensure_ascii=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay, ThreadPoolExecutor() as pool:
        pool.submit(relay.serve_forever)
        try:
            address = f"127.0.0.1:{relay.server_port}"
            run = perf_analyzer(f"-m {LID} -u {address} --input-data {data} --request-count 20")
        finally:
            relay.shutdown()
    assert (len(run.latencies_ms), len(readings) > 3) == (20, True)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_perf_analyzer_that_stalls_after_its_last_answer_is_run_again(
    server, repository, monkeypatch, protocol
):
    def freeze_once_it_has_sent_all():
        assert eventually(lambda: live.counters(model).answered)
        children = psutil.Process().children()
        next(child for child in children if child.name() == "perf_analyzer").suspend()

    monkeypatch.setattr("tritonlab.bench.analyzer.LOOK_EVERY_SECONDS", 2)
    model = server.load(write_model(repository, protocol, answer="time.sleep(1)").name)
    with ThreadPoolExecutor() as pool:
        pool.submit(freeze_once_it_has_sent_all)
        flags = f"-m {protocol} -i {protocol} -u {getattr(server, protocol)} --concurrency-range 3"
        assert len(perf_analyzer(f"{flags} --request-count 3", timeout=60).latencies_ms) == 3
    assert live.counters(model).answered == 6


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
def test_a_slow_answer_is_not_taken_for_a_stall(server, repository, monkeypatch, decoupled):
    monkeypatch.setattr("tritonlab.bench.analyzer.LOOK_EVERY_SECONDS", 2)
    config = CONFIG + "model_transaction_policy { decoupled: true }" * decoupled
    folder = write_model(repository, f"slow-{decoupled}", "time.sleep(5)", config=config)
    with (folder / "1/model.py").open("a") as code:
        code.write(ANSWERS_LATER * decoupled)
    model = server.load(folder.name)
    flags = f"-m {model.name} -i grpc -u {server.grpc} --async --request-count 1"
    perf_analyzer(flags + " --streaming" * decoupled)
    assert live.counters(model).answered == 1


def test_a_late_answer_from_a_model_that_is_not_decoupled_gets_more_time(
    server, repository, monkeypatch
):
    monkeypatch.setattr("tritonlab.bench.analyzer.LOOK_EVERY_SECONDS", 1)
    folder = write_model(repository, "late")
    with (folder / "1/model.py").open("a") as code:
        code.write(ANSWERS_LATER)
    run = perf_analyzer(f"-m {server.load('late').name} -u {server.http} --request-count 1")
    assert len(run.latencies_ms) == 1


def test_an_export_that_a_nan_cuts_short_is_measured_again_or_explained(server, repository):
    config = CONFIG.replace('"OUT", data_type: TYPE_STRING', '"OUT", data_type: TYPE_FP32')
    for name, number in [("once", 'next(NUMBERS, "1")'), ("always", '"nan"')]:
        number = f"time.sleep(0.3) or {number}"  # too slow for perf_analyzer to lose count
        folder = write_model(repository, name, number, 'NUMBERS = iter(["nan"])', config=config)
        code = folder / "1/model.py"
        code.write_text(code.read_text().replace("dtype=object", "dtype=np.float32"))
        server.load(name)
    flags = f"-i grpc -u {server.grpc} --request-count 3"
    assert len(perf_analyzer(f"-m once {flags}").latencies_ms) == 3
    assert live.counters(server.endpoint("once")).answered == 6
    with pytest.raises(LabError, match="cannot write NaN"):
        perf_analyzer(f"-m always {flags}")


@pytest.mark.parametrize(("flags", "cause"), [("-m nope", "nope"), (f"-m {LID} --nope", "--nope")])
def test_a_perf_analyzer_failure_raises_with_its_cause(server, flags, cause):
    with pytest.raises(LabError, match=f"(?s)status 99.*{cause}"):
        perf_analyzer(f"-u {server.http} {flags}")
