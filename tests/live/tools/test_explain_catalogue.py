"""Each message that the catalogue calls reproduced, from the real server and its clients."""

import io
import json
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx
import pytest
import requests
import tritonclient.grpc as grpc
import tritonclient.http as http
from graph_mutants import move_weights_out
from graphs import TENSORS, write_onnx
from helpers import CONFIG, DATA, write_model

from tritonlab.doctor import explain
from tritonlab.server import EmbeddedServer
from tritonlab_tools.explain.advice import all_advice, holds, plain

ONNX = f'backend: "onnxruntime"\nmax_batch_size: 4\n{TENSORS}'
ROW = np.ones((1, 3), np.float32)
LOOKUP = "(int64[N] X) => (float[N] Y) <float[2] T = {1, 2}> { Y = Gather(T, X) }"
SQUARE = "(float[N] X) => (float[2, 2] Y) <int64[2] T = {2, 2}> { Y = Reshape(X, T) }"
SCALED = "(float[N, 3] X) => (float[N, 3] Y) <float[3] W = {1, 2, 3}> { Y = Mul(X, W) }"
WARM_UP = """model_warmup [ { name: "a", batch_size: 1, inputs {
  key: "IN", value { data_type: TYPE_STRING, dims: [ 2 ], zero_data: true } } } ]"""


def python(**parts):
    return lambda root, name: write_model(root, name, **parts)


def graph(config=ONNX, **parts):
    return lambda root, name: write_onnx(root, name, config=config, **parts)


def file_holding(content):
    return lambda root, name: (graph()(root, name) / "1/model.onnx").write_bytes(content)


def from_the_future(root, name):
    path = graph()(root, name) / "1/model.onnx"
    model = onnx.load(path)
    model.ir_version = 99
    onnx.save(model, path)


def with_weights_cut(root, name):
    move_weights_out(graph(graph=SCALED)(root, name) / "1/model.onnx").write_bytes(b"1234")


NO_DRIVER = "CUDA driver version is insufficient for CUDA runtime version"
# How to write each model, and words of the right cause.
LOADS = {
    "name": (graph(ONNX.replace('"Y"', '"Z"')), "file does not have"),
    "type": (graph(ONNX.replace("FP32", "INT64")), "`data_type`"),
    "dims": (graph(ONNX.replace("[ 3 ]", "[ 4 ]")), "`dims`"),
    "no-file": (graph(file="other.onnx"), "not where the backend looks"),
    "pointer": (file_holding(b"version https://git-lfs.github.com/spec/v1"), "Git LFS"),
    "cut": (file_holding(b"\x08\x09\x3a\x7f"), "not a complete ONNX model"),
    "weights": (with_weights_cut, "weights is too short"),
    "future": (from_the_future, "newer than"),
    "operator": (graph(graph="(float[N, 3] X) => (float[N, 3] Y) { Y = New(X) }"), "operator"),
    "ragged": (graph(ONNX.replace("3 ]", "3 ], allow_ragged_batch: true", 1)), "stand-in lacks"),
    "threads": (
        graph(ONNX + 'parameters { key: "intra_op_thread_count" value { string_value: "x" } }'),
        "stand-in backend refused",
    ),
    "platform": (python(config=CONFIG.replace("python", "tensorrt_plan")), "name of a platform"),
    "vllm": (python(config=CONFIG.replace("python", "vllm")), "lacks that backend"),
    "backend": (python(config=CONFIG.replace("python", "other")), "no such backend"),
    "enum": (python(config=CONFIG.replace("TYPE_STRING", "BYTES")), "misspelt"),
    "twice": (python(config=CONFIG + 'backend: "python"'), "given twice"),
    "warm-up": (python(config=CONFIG + WARM_UP), "No client sent this"),
    "driver": (python(initialize=f"raise RuntimeError({NO_DRIVER!r})"), "NVIDIA driver"),
    "raises": (python(initialize="raise OSError('DCGM and NVML')"), "code raised"),
}


def infer(client, array=ROW, model="double", name="X", kind="FP32", shape=None, **options):
    module = http if isinstance(client, http.InferenceServerClient) else grpc
    tensor = module.InferInput(name, list(shape or array.shape), kind)
    return client.infer(model, [tensor.set_data_from_numpy(array)], **options)


def post(server, body=None, path="infer", **changes):
    tensor = {"name": "X", "shape": [1, 3], "datatype": "FP32", "data": [1, 2, 3], **changes}
    body = json.dumps({"inputs": [tensor]}) if body is None else body
    return requests.post(f"http://{server.http}/v2/models/double/{path}", body, timeout=30).text


def client_mistakes(server, client):
    """What to call, and words of the right cause."""
    text = {"array": np.array(["a"], object), "name": "IN", "kind": "BYTES"}
    small = [("grpc.max_receive_message_length", 4)]
    return [
        (lambda: infer(client, np.ones((1, 3))), "float64"),
        (lambda: infer(client, ROW.astype(np.int32)), "given to `InferInput`"),
        (lambda: infer(client, kind="TYPE_FP32"), "uses other type names"),
        (lambda: infer(client, shape=[1, 4]), "array's shape"),
        (lambda: infer(client, [1], shape=[1]), "given a list"),
        (lambda: infer(client, model_version=1), "as a number"),
        (lambda: infer(client, ROW[0]), "lacks the first axis"),
        (lambda: infer(client, ROW[:, :2]), "axis 1 must be 3, not 2"),
        (lambda: infer(client, np.ones((5, 3), np.float32)), "too many rows"),
        (lambda: infer(client, np.ones((1, 3)), kind="FP64"), "another type"),
        (lambda: infer(client, name="Q"), "The request names"),
        (lambda: infer(client, outputs=[grpc.InferRequestedOutput("Q")]), "The request names"),
        (lambda: infer(client, model="absent"), "No model of that name"),
        (lambda: infer(client, model="driver"), "it is not loaded"),
        (lambda: infer(client, model_version="7"), "that version"),
        (lambda: infer(client, model="sequence"), "no sequence ID"),
        (lambda: infer(client, model="sequence", sequence_id=3), "does not know this sequence"),
        (lambda: infer(client, np.array([[5]]), "lookup", kind="INT64"), "too large for a table"),
        (lambda: infer(client, ROW[0], "square"), "the graph does not"),
        (lambda: infer(client, model="imports", **text), "server's Python lacks"),
        (lambda: infer(client, client_timeout=1e-9), "stopped waiting"),
        (lambda: client.load_model("absent"), "only the server's log"),
        (lambda: client.register_system_shared_memory("a", "/absent", 8), "cannot see"),
        (lambda: client.async_stream_infer("double", []), "one stream"),
        (lambda: infer(grpc.InferenceServerClient(server.grpc, channel_args=small)), "size limit"),
        (lambda: infer(grpc.InferenceServerClient(server.grpc, ssl=True)), "speaks TLS"),
        (lambda: infer(grpc.InferenceServerClient(server.http)), "HTTP"),
        (lambda: http.InferenceServerClient(server.grpc).is_server_live(), "the gRPC port"),
        (lambda: requests.get(f"http://{server.grpc}/v2", timeout=30), "the gRPC port"),
        (lambda: post(server, ""), "raw bytes"),
        (lambda: post(server, "{'inputs': []}"), "not valid JSON"),
        (lambda: post(server, "{}"), "lacks a field"),
        (lambda: post(server, '{"inputs": []}'), "leaves one out"),
        (lambda: post(server, data=[1]), "as many values"),
        (lambda: post(server, data=["a"] * 3), "not of the tensor's"),
        (lambda: post(server, datatype="FP16"), "cannot carry"),
        (lambda: post(server, datatype="TYPE_FP32"), "uses other type names"),
        (lambda: post(server, shape=[-1, 3]), "real sizes"),
        (lambda: post(server, path="predict"), "no such URL"),
    ]


def printed_by(call):
    try:
        return call()
    except Exception:
        return traceback.format_exc()


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The server's log; the client's error for each load; each mistake's text and right cause."""
    root = tmp_path_factory.mktemp("faults")
    for name, (write, _) in LOADS.items():
        write(root, name)
    one = "instance_group [ { count: 1, kind: KIND_CPU } ]"
    write_onnx(root, "double", config=ONNX + one)
    write_onnx(root, "sequence", config=ONNX + one + "sequence_batching { }")
    write_onnx(root, "lookup", LOOKUP, one)
    write_onnx(root, "square", SQUARE, one)
    write_model(root, "imports", answer="__import__('absent')")
    with EmbeddedServer(root, models=["double", "sequence", "lookup", "square", "imports"]) as s:
        client = grpc.InferenceServerClient(s.grpc)
        with ThreadPoolExecutor(4) as pool:  # which also mixes their lines in the log
            errors = pool.map(printed_by, [partial(client.load_model, name) for name in LOADS])
        loads = dict(zip(LOADS, errors, strict=True))
        log = s.log()
        mistakes = [(printed_by(call), cause) for call, cause in client_mistakes(s, client)]
        stopped = [http.InferenceServerClient(s.http), grpc.InferenceServerClient(s.grpc)]
    mistakes += [(printed_by(each.is_server_live), "Nothing listens") for each in stopped]
    return log, loads, mistakes


def failures(text):
    return explain(io.BytesIO(text.encode())).failures


def test_each_model_gets_its_cause_from_the_log(seen):
    found = {failure.model: failure.cause for failure in failures(seen[0])}
    assert set(found) == set(LOADS)
    assert {name: found[name] for name in LOADS if LOADS[name][1] not in str(found[name])} == {}


def test_a_failed_load_gets_its_cause_from_the_clients_error(seen):
    for name, error in seen[1].items():
        (failure,) = failures(error)
        # Triton does not tell the client what is wrong with a config that it cannot read.
        right = "only the server's log" if "failed to poll" in error else LOADS[name][1]
        assert right in failure.cause, error


def test_each_mistake_of_a_client_is_one_failure_with_its_cause(seen):
    for text, cause in seen[2]:
        (failure,) = failures(text)
        assert (failure.model, cause in str(failure.cause)) == (None, True), text


def test_what_the_catalogue_calls_reproduced_was_reproduced(seen):
    log, loads, mistakes = seen
    samples = [path.read_text() for path in (DATA / "faults/logs").iterdir()]
    texts = [log, *samples, *loads.values(), *(text for text, _ in mistakes)]
    errors = [plain(failure.message) for text in texts for failure in failures(text)]
    claimed = [message for advice in all_advice() for message in advice.reproduced]
    assert claimed
    assert [each for each in claimed if not any(holds(error, each) for error in errors)] == []
