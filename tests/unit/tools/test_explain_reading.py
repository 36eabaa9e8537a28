"""How `explain` reads: prefixes, context and clues.

The samples are the real server's logs. The short logs here are model-written, round the messages
of backends that need a GPU.
"""

import io
import json
import textwrap
from dataclasses import replace

import pytest
from helpers import DATA
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab_tools.explain import explain, log
from tritonlab_tools.explain.advice import advice_for, all_advice
from tritonlab_tools.explain.shapes import shape_advice

TIME = "2026-01-02T03:04:05.678Z"
SAMPLES = [path.read_text() for path in sorted((DATA / "faults/logs").iterdir())]
OLD_DRIVER = """\
ERROR: This container was built for NVIDIA Driver Release 560.35 or later, but
       version 470.82 was detected and compatibility mode is UNAVAILABLE.

"""
NO_DRIVER = (
    "WARNING: The NVIDIA Driver was not detected.  GPU functionality will not be available.\n"
)
CLIENT = """\
Traceback (most recent call last):
  File "client.py", line 3, in <module>
    client.infer("m", inputs)  # Request for unknown model
tritonclient.utils.InferenceServerException: [503] Exceeds maximum queue size
"""


def line(level, message):
    return f"{level}0102 03:04:05.678901 1 server.cc:1] {json.dumps(message)}\n"


def failed(why, model="m"):
    return line("E", f"failed to load '{model}' version 1: {why}")


LOADING = line("I", "loading: m:1")
HEALTHY = LOADING + line("I", "successfully loaded 'm'") + line("I", "Started HTTPService at :8000")
WANTS_GPU = LOADING + failed("instance group m_0 has kind KIND_GPU but no GPUs are available")


def read(text, encoding="utf-8"):
    return explain(io.BytesIO(text.encode(encoding)))


def only(text):
    (failure,) = read(text).failures
    return failure


def behind(prefix, text):
    return "".join(f"{prefix}{each}\n" for each in text.splitlines())


WRAPPERS = {
    "compose": lambda text, n: f"triton-1  | {text}",
    "compose, in colour": lambda text, n: f"\x1b[36mtriton_1 |\x1b[0m {TIME} {text}",
    "kubectl": lambda text, n: f"[pod/triton-0/server] {TIME} {text}",
    "mpirun": lambda text, n: f"[1,0]<stderr>:{text}",
    "journalctl": lambda text, n: f"Jan 02 03:04:{n % 60:02} gpu-1 tritonserver[81]: {text}",
    "journalctl, ISO": lambda text, n: f"2026-01-02T03:04:05+0000 gpu-1 docker[81]: {text}",
    "journalctl, JSON": lambda text, n: json.dumps({"_PID": "81", "MESSAGE": text}),
    "json-file": lambda text, n: json.dumps({"log": f"{text}\n", "stream": "stderr", "time": TIME}),
    "CRI": lambda text, n: f"{TIME} stderr F {text}",
    "CRI, in parts": lambda text, n: f"{TIME} stderr P {text[:40]}\n{TIME} stderr F {text[40:]}",
    "stern": lambda text, n: f"triton-7d9f8b6c5-x2x4z server {text}",
    "stern, all": lambda text, n: f"prod triton-0 server {TIME[:-4]}{n:03}Z {text}",
    "stern, JSON": lambda text, n: json.dumps({"message": text, "podName": "triton-0"}),
    "Docker Desktop": lambda text, n: f"2026-01-02 03:04:{n % 60:02} {text}",
    "indented": lambda text, n: f"    {text}",
    "copied from a page": lambda text, n: text.replace(" ", "\xa0"),
    "quoted": lambda text, n: f"> {text}",
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_log_says_the_same(wrapper):
    def said(explanation):
        return [replace(failure, line=0) for failure in explanation.failures]

    for text in [*SAMPLES[::3], OLD_DRIVER + WANTS_GPU, CLIENT, HEALTHY]:
        lines = [WRAPPERS[wrapper](each, n) for n, each in enumerate(text.splitlines())]
        for wrapped in (read("\n".join(lines)), read("\r\n".join(lines), "utf-16")):
            assert (said(wrapped), wrapped.is_healthy) == (said(read(text)), text == HEALTHY)


def test_a_model_is_mended_only_by_a_later_load_in_the_same_pod():
    broken = LOADING + failed("Internal: something")
    assert read(broken + HEALTHY).is_healthy
    assert only(broken + line("I", "successfully loaded 'm' version 2")).model == "m"
    for pod in ("[pod/triton-{}/server] ", "triton-{} server ", "triton-{} | "):
        assert only(behind(pod.format(0), broken) + behind(pod.format(1), HEALTHY)).model == "m"
        assert only(behind(pod.format(0), broken) + behind(pod.format(1), broken)).model == "m"


def test_too_many_programs_are_refused():
    with pytest.raises(LabError, match="over 200 programs"):
        read("".join(f"service-{n} | hello\n" for n in range(201)))


@pytest.mark.parametrize(
    "ending",
    [
        "Signal (11) received.",
        "Killed",
        "triton-1 exited with code 1",
        "Jan 02 03:04:05 gpu-1 systemd[1]: triton.service: Failed with result 'oom-kill'.",
        "ValueError: something new",
        'Traceback (most recent call last):\n  File "a.py", line 1, in f',
        "[TensorRT-LLM][ERROR] something new",
        "ERROR 01-02 03:04:05 [core.py:1] something new",
        line("I", "loading: other:1"),
        line("I", "failed to load 'other'"),
        line("I", "[request id: 1] Infer failed: something new"),
        line("E", "ERROR: Failed to create instance: something new"),
    ],
)
def test_a_log_with_any_sign_of_failure_is_not_healthy(ending):
    assert not read(HEALTHY + ending).is_healthy


def test_a_clean_stop_and_warnings_are_no_failures():
    noise = (
        "Error: Failed to initialize NVML\nSignal (15) received.\ntriton-1 exited with code 0\n"
        "[TensorRT-LLM][WARNING] KV cache reuse disabled: not built with paged context FMHA\n"
        "| m | 1 | UNAVAILABLE: unloaded |\n"
    )
    assert read(NO_DRIVER + HEALTHY + noise).is_healthy
    assert read(OLD_DRIVER + line("I", "CUDA memory pool is created") + HEALTHY).is_healthy


@pytest.mark.parametrize(
    "words", ["CUDA driver version", "NVML", "DCGM", "CUDA memory pool", "CudaDriverHelper"]
)
def test_a_models_error_is_kept_though_it_has_the_words_of_a_harmless_line(words):
    error = f"Failed to process the request(s) for model 'm', message: RuntimeError: {words}"
    assert only(HEALTHY + line("E", error)).message == error
    assert only(f"RuntimeError: {words}").message == f"RuntimeError: {words}"
    assert log.root_cause(line("E", error)) == error


@pytest.mark.parametrize(
    ("message", "at_load", "at_request"),
    [
        ("unexpected inference input 'a', allowed inputs are: b", "config.pbtxt", "config.pbtxt"),
        ("unexpected shape for input 'a'. Expected [2], got [3]", "model_warmup", "must be 2"),
        ("CUDA out of memory", "cannot load", "during a run"),
        ("Stub process 'm_0' is not healthy.", "while it loaded", "health checks"),
        ("ModuleNotFoundError: No module named 'cv2'", "server's Python", "that printed"),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "None", "Nothing listens"),
    ],
)
def test_a_message_is_read_in_its_context(message, at_load, at_request):
    assert at_load in str(only(failed(message)).cause)
    assert at_request in str(only(f"InferenceServerException: {message}").cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OLD_DRIVER + WANTS_GPU, "driver is older"),
        (NO_DRIVER + WANTS_GPU, "given no GPU"),
        (WANTS_GPU, "requires a GPU"),
        (
            LOADING
            + line("E", "Error Code 1: Serialization (Version tag does not match)")
            + line("E", "Error Code 4: Internal Error (Engine deserialization failed.)")
            + failed("Internal: unable to create TensorRT engine"),
            "built by another TensorRT version",
        ),
        (
            LOADING
            + behind(
                "(EngineCore_0 pid=9) ERROR 01-02 03:04:05 [core.py:1] ",
                'EngineCore failed to start.\nTraceback (most recent call last):\n  File "a.py", '
                "line 1, in f\n    g()\nValueError: No available memory for the cache blocks.",
            )
            + failed("Internal: RuntimeError: Engine core initialization failed."),
            "KV cache",
        ),
    ],
)
def test_an_earlier_line_gives_a_models_failure_its_cause(text, cause):
    assert (only(text).model, cause in only(text).cause) == ("m", True)


@pytest.mark.parametrize(
    ("caller", "words"),
    [
        ("in ensemble 'e', ", "earlier step"),
        ("Model m - Error when running inference: ", "own code"),
    ],
)
def test_a_request_made_inside_the_server_is_not_blamed_on_the_client(caller, words):
    error = "expected 4 inputs but got 1 inputs for model 'm'"
    assert words in only(repr({"error": caller + error})).cause
    assert words not in only(repr({"error": error})).cause


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Unable to find backend library for backend 'onnxruntime'", "no such backend"),
        ("unexpected inference input 'a' for model 'm'", "The request names"),
        (failed("Internal: failed to stat file /tmp/f/1/model.onnx"), "version's folder"),
        (failed("failed to open text file for read /m/1/config.pbtxt", "1"), "level too deep"),
        (failed("failed to run warmup sample 'a': index out of range in self"), "for a table"),
        (
            line(
                "W",
                "sequence 1 for model 'm' has a conflict. The previous sequence did not end "
                "before this sequence start.",
            ),
            "still in use",
        ),
        ("error: Could not get MetaData for bucket with name a", "The store refused"),
        ("error: Could not get MetaData for bucket with name a : Not found", "Google"),
        (
            "InferenceServerException: Failed to process the request(s) for model instance 'm', "
            "message: ConnectionError: [Errno 111] Connection refused",
            "did reach Triton",
        ),
        (
            "Failed to maintain requested inference load.\nThread [0] had error: Broken pipe",
            "closed the connection",
        ),
        (json.dumps({"error": "KeyError: 1\n\nAt:\n  /m/1/model.py(3): execute"}), "code raised"),
    ],
)
def test_the_words_round_a_message_choose_its_cause(text, cause):
    assert cause in only(text).cause


@pytest.mark.parametrize(
    "start",
    [
        "2026-01-02 03:04:05.678901234 [W:onnxruntime:, session.cc:1 Load]",
        "2026-01-02 03:04:05.678901: W tensorflow/dso_loader.cc:64]",
        "/usr/lib/torchvision/io/image.py:13: UserWarning:",
    ],
)
def test_a_librarys_warning_is_no_failure_though_its_words_are_known(start):
    assert read(f"{start} libjpeg.so.9: cannot open shared object file\n{HEALTHY}").is_healthy


def test_loose_words_are_a_failure_only_when_they_are_all_there_is():
    assert "closed the connection" in only("Socket closed").cause
    assert read(f"Socket closed\n{HEALTHY}").is_healthy


def test_a_guess_yields_to_a_reason_that_is_not_known():
    refused = failed("Internal: unable to create TensorRT engine")
    assert "Most often" in only(LOADING + refused).cause
    failure = only(LOADING + line("E", "Error Code 9: Something new") + refused)
    assert (failure.cause, "Something new" in failure.message) == (None, True)


@given(st.integers(0, 200), st.integers(0, 200))
def test_the_innermost_error_is_shown_wherever_it_is(before, after):
    stack = "  a frame of a long stack\n"
    why = f"RuntimeError: outer\n{stack * before}ValueError: the real reason\n{stack * after}"
    message = only(failed(why)).message
    assert "ValueError: the real reason" in message
    assert len(message) < 1200


def test_a_line_that_a_terminal_cut_is_one_failure():
    cut = "E0102 03:04:05.6 1 a.cc:1] ERROR: Failed to create instance: Protobuf pars\ning failed\n"
    cut += "E0102 03:04:05.6 1 a.cc:1] failed to load 'm' version 1: Protobuf parsing fai\nled"
    assert "not a complete ONNX model" in only(cut).cause


@given(st.integers(45, 120))
def test_a_line_that_was_wrapped_at_a_space_keeps_its_cause(width):
    error = "Poll failed for model directory 'a': Could not determine backend for model 'a'"
    wrapped = textwrap.fill(f"E0102 03:04:05.6 1 a.cc:1] {error}", width)
    assert "treats every folder as a model" in only(wrapped).cause


def test_a_clue_goes_only_to_the_failure_that_it_explains():
    text = NO_DRIVER + line("E", "Error Code 1: Serialization (Version tag does not match)")
    text += failed("ModuleNotFoundError", "a") + failed("unable to create TensorRT engine", "b")
    first, second = read(text).failures
    assert (first.message, "TensorRT version" in second.cause) == ("ModuleNotFoundError", True)


@given(st.integers(20, 90))
def test_a_row_of_the_table_is_joined_wherever_it_was_cut(width):
    status = "UNAVAILABLE: Internal: Assertion failed: mpiSize == tp * pp (worldConfig.cpp:80)"
    parts = [status[start : start + width].ljust(width) for start in range(0, len(status), width)]
    rows = [f"| m | 1 | {parts[0]} |", *(f"|   |   | {part} |" for part in parts[1:])]
    assert only("\n".join(rows)).message == status


@pytest.mark.parametrize(
    ("wanted", "sent", "words"),
    [
        ([-1, 3, 96, 160], [1, 3, 96, 96], "axis 3 must be 160, not 96"),
        ([-1, 3, 8, 9], [2, 8, 9, 3], "channels are last"),
        ([-1, 8, 9, 3], [2, 3, 8, 9], "channels are first"),
        ([-1, 3, 8, 9], [3, 8, 9], "Send [1, 3, 8, 9]"),
        ([3, 8, 9], [1, 3, 8, 9], "one axis too many"),
        ([-1, 4], [2, 2, 2], "3 axes, but the model takes 2"),
    ],
)
def test_it_says_how_two_shapes_differ(wanted, sent, words):
    failure = only(f"unexpected shape for input 'a' for model 'm'. Expected {wanted}, got {sent}.")
    assert words in f"{failure.cause} {failure.fix}"


@given(st.lists(st.integers(-1, 4), max_size=5), st.lists(st.integers(0, 4), max_size=5))
def test_shapes_get_advice_unless_they_agree(wanted, sent):
    agree = len(wanted) == len(sent) and all(
        a in (-1, b) for a, b in zip(wanted, sent, strict=True)
    )
    advice = shape_advice(f"unexpected shape for input 'a'. Expected {wanted}, got {sent}")
    assert (advice is None) == agree


@given(st.lists(st.one_of(st.text(), st.sampled_from(CLIENT.splitlines()))), st.data())
def test_no_text_hides_an_error_that_follows_it(lines, data):
    wrapper = WRAPPERS[data.draw(st.sampled_from(list(WRAPPERS)))]
    text = "\n".join(wrapper(each, 1) for each in [*lines, failed("Internal: new").strip()])
    assert "m" in [failure.model for failure in read(text).failures]


def test_no_message_of_the_catalogue_is_hidden_by_an_earlier_one():
    hidden = [
        message
        for advice in all_advice()
        for message in advice.messages
        if advice_for(message, advice.when or "load") is not advice
        and advice_for(message, advice.when or "request") is not advice
    ]
    assert hidden == []
