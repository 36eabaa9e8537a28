"""llama.cpp in the real Triton, with the real SmolLM2."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually
from llm_helpers import LLAMA_CPP, held, load_tokenizer, steps_once_idle

from tritonlab import LabError, bench, weights
from tritonlab.course.servers import Servers
from tritonlab.gateway import COURSE_TOKENIZER
from tritonlab.server import EmbeddedServer, LoadError
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository
from tritonlab_tools.client import calls

pytestmark = pytest.mark.slow

MODEL = "llama_cpp"
PROMPTS = ["1, 2, 3, 4,", "A, B, C, D,", "Monday, Tuesday, Wednesday,", "你好🐙 " * 4 + "你"]


@pytest.fixture(scope="module")
def server(cpu_weights, tmp_path_factory):
    own = tmp_path_factory.mktemp("models")
    for name in ("llama_cpp_copy", "vllm_model"):
        shutil.copytree(LLAMA_CPP / MODEL, own / name)
    with EmbeddedServer(LLAMA_CPP, own, models=[MODEL], options=[IMPORT_ONCE]) as server:
        yield server


def request(text, stream=True, **sampling):
    flags = ("return_finish_reason", "return_num_input_tokens", "return_num_output_tokens")
    return {
        "text_input": [text],
        "sampling_parameters": [json.dumps({"temperature": 0} | sampling)],
        "stream": np.array([stream]),
        **{flag: np.array([True]) for flag in flags},
    }


def replies(server, text, model=MODEL, **options):
    return calls.drain(server.endpoint(model), request(text, **options))


def answer(*arguments, **options):
    got = replies(*arguments, **options)
    assert [reply.message for reply in got if reply.status != "OK"] == []
    return "".join(reply.outputs["text_output"][0] for reply in got)


def test_16_bit_weights_write_what_transformers_writes(server):
    import torch
    from transformers import AutoModelForCausalLM

    folder, tokenizer = weights.source_folder(COURSE_TOKENIZER), load_tokenizer()
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    f16 = repository.parameters(repository.read_config(LLAMA_CPP / MODEL, "f16"))["weights"]
    server.load("llama_cpp_copy", parameters={"weights": f16, "slots": "1"})
    question = [{"role": "user", "content": "Why is the sea salty?"}]
    chat = tokenizer.apply_chat_template(question, add_generation_prompt=True, tokenize=False)
    for prompt in (chat, "The capital of France is", PROMPTS[-1]):
        tokens = tokenizer(prompt, return_tensors="pt")
        ids = model.generate(**tokens, min_new_tokens=1, max_new_tokens=12, do_sample=False)
        expected = tokenizer.decode(ids[0, tokens.input_ids.shape[1] :], skip_special_tokens=True)
        assert answer(server, prompt, "llama_cpp_copy", max_tokens=12) == expected
    server.unload("llama_cpp_copy")


def test_the_first_command_of_nvidias_vllm_guide_gives_the_prompt_and_more(server):
    body = {"text_input": "What is Triton Inference Server?"}
    body["parameters"] = {"stream": False, "temperature": 0}
    url = f"http://{server.http}/v2/models/{MODEL}/generate"
    text = requests.post(url, json=body, timeout=60).json()["text_output"]
    assert text.startswith(body["text_input"]) and len(text) > len(body["text_input"])


def test_each_response_counts_its_own_tokens_and_the_last_says_why(server):
    got = [reply.outputs for reply in replies(server, "1, 2, 3, 4,", max_tokens=4)]
    assert [each["finish_reason"] for each in got] == [["None"]] * 3 + [["length"]]
    assert [each["num_output_tokens"] for each in got] == [[1]] * 4
    assert got[0]["num_input_tokens"] == [len(load_tokenizer().encode("1, 2, 3, 4,"))]


def test_a_stop_string_ends_the_text_before_it(server):
    assert answer(server, "1, 2, 3, 4,", stop=["7,"]) == " 5, 6, "


def test_sequences_share_steps_and_keep_their_own_text(server):
    alone = [answer(server, prompt, max_tokens=5) for prompt in PROMPTS]
    before = steps_once_idle(server, MODEL)
    with ThreadPoolExecutor(24) as pool:  # more than there are slots
        options = {"max_tokens": 20, "ignore_eos": True}
        together = list(pool.map(lambda prompt: answer(server, prompt, **options), PROMPTS * 6))
    starts = [text.rstrip("\N{REPLACEMENT CHARACTER}") for text in alone] * 6
    assert [text[: len(start)] for text, start in zip(together, starts, strict=True)] == starts
    assert steps_once_idle(server, MODEL) - before < 24 * 20 / 3


def test_a_prompt_longer_than_a_step_is_read_whole_and_its_answer_ends_with_the_slot(server):
    tokenizer, fact = load_tokenizer(), "The name of the captain's parrot is"
    sentences = tokenizer.encode((ROOT / "data/sentences/eng.txt").read_text(encoding="utf-8"))
    prompt = f"{fact} Mango.\n{tokenizer.decode(sentences[:990])}\n{fact}"
    (reply,) = replies(server, prompt, stream=False, max_tokens=100, ignore_eos=True)
    assert reply.outputs["text_output"][0].removeprefix(prompt).startswith(" Mango")
    counts = reply.outputs["num_input_tokens"] + reply.outputs["num_output_tokens"]
    assert (reply.outputs["finish_reason"], sum(counts)) == (["length"], 1024)


def test_a_caller_who_leaves_stops_the_engine(server):
    before = steps_once_idle(server, MODEL)
    with grpcclient.InferenceServerClient(server.grpc) as client:
        client.start_stream(lambda result, error: None)
        client.async_stream_infer(
            MODEL, calls._inputs(request("Hi", max_tokens=900, ignore_eos=True))
        )
        assert eventually(lambda: held(server, MODEL) == (1, 0))
        client.stop_stream(cancel_requests=True)
    assert steps_once_idle(server, MODEL) - before < 900


@pytest.mark.parametrize(
    "text, sampling, cause",
    [
        ("", {}, "text_input is empty"),
        (" sea" * 1024, {}, "1,024 tokens, but the model reads at most 1,023"),
        ("x" * 100_001, {}, "over 100,000 bytes"),
        ("Hi", {"max_tokens": 0}, "max_tokens"),
        ("Hi", {"temperature": float("nan")}, "temperature"),
        ("Hi", {"logprobs": 1}, "logprobs is not supported"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_by_name_and_the_next_is_answered(server, text, sampling, cause):
    (reply,) = replies(server, text, **sampling)
    assert reply.status != "OK" and cause in reply.message
    assert answer(server, "1, 2, 3, 4,", max_tokens=2) == " 5"


@pytest.mark.parametrize(
    "parameters, cause",
    [
        ({"slots": "0"}, "slots is '0'"),
        ({"slot": "4"}, "slot is unknown"),
        ({"tokens_per_slot": "9000"}, "over the 8,192"),
        ({"weights": __file__}, "must name a GGUF file"),
    ],
    ids=["slots", "unknown", "context", "weights"],
)
def test_a_bad_parameter_fails_the_load_by_name(server, parameters, cause):
    with pytest.raises(LoadError, match=cause):
        server.load("llama_cpp_copy", parameters=parameters)


def test_vllm_model_is_called_where_the_variable_says(server, tmp_path, monkeypatch):
    servers = Servers(tmp_path, load_track("cpu"))
    with pytest.raises(LabError, match="--profile vllm up"):
        servers.serve("vllm_model", None)
    server.load("vllm_model")  # a copy of llama_cpp, which has the same tensors
    monkeypatch.setenv("TRITON_VLLM_URL", server.http)
    model = servers.serve("vllm_model", None)
    run = bench.measure_streams(model, ["1, 2, 3,"], [3, 5], concurrency=2, quiet=True)
    assert (model.grpc, sorted(map(len, run.pieces_ms))) == (server.grpc, [3, 5])
