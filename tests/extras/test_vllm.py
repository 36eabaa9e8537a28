"""The `vllm` profile's model folder, unchanged, on a community CPU build of vLLM."""

import contextlib
import json
import time

import numpy as np
import psutil
import pytest
import requests
from helpers import eventually
from tokenizers import Tokenizer

from tritonlab_tools.client.calls import drain, stream

pytestmark = pytest.mark.extras

QUESTION = "What is the capital of France?"
CHAT = (  # as the model's chat template writes it
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    f"<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
)
YES = np.array([True])


@pytest.fixture(scope="module")
def count(model_files):
    tokenizer = Tokenizer.from_file(str(model_files / "tokenizer.json"))
    return lambda text: len(tokenizer.encode(text).ids)


def request(prompt=CHAT, streamed=False, **sampling):
    return {
        "text_input": prompt,
        "sampling_parameters": json.dumps({"temperature": 0, "max_tokens": 40} | sampling),
        "stream": np.array([streamed]),
        "exclude_input_in_output": YES,
        "return_finish_reason": YES,
        "return_num_input_tokens": YES,
        "return_num_output_tokens": YES,
    }


def responses(model, inputs):
    replies = drain(model, inputs, timeout=300)
    assert {reply.status for reply in replies} == {"OK"}, replies
    return [{name: np.ravel(v).item() for name, v in each.outputs.items()} for each in replies]


def answer(model, *prompt, **sampling):
    (only,) = responses(model, request(*prompt, **sampling))
    return only


def processes(server):
    return psutil.Process(server.pid).children(recursive=True)


def cpu_seconds_in_two(server):
    def used():
        return sum(sum(process.cpu_times()[:2]) for process in processes(server))

    before = used()
    time.sleep(2)
    return used() - before


def test_the_backend_completes_the_config(server, model):
    config = requests.get(f"http://{server.http}/v2/models/{model.name}/config", timeout=60).json()
    assert (config["backend"], config["max_batch_size"]) == ("vllm", 0)
    assert config["model_transaction_policy"]["decoupled"]
    assert [(each["kind"], each["count"]) for each in config["instance_group"]] == [
        ("KIND_MODEL", 1)
    ]
    assert [each["name"] for each in config["input"] if not each["optional"]] == ["text_input"]


def test_an_answer_that_ends_by_itself_counts_its_end_token(model, count):
    whole = answer(model)
    assert "Paris" in whole["text_output"]
    assert whole["finish_reason"] == "stop"
    assert whole["num_input_tokens"] == count(CHAT)
    assert whole["num_output_tokens"] == count(whole["text_output"]) + 1


def test_a_stream_adds_up_to_the_plain_answer(model):
    whole, pieces = answer(model), responses(model, request(streamed=True))
    assert len(pieces) > 1
    assert "".join(piece["text_output"] for piece in pieces) == whole["text_output"]
    assert sum(piece["num_output_tokens"] for piece in pieces) == whole["num_output_tokens"]
    assert [piece["finish_reason"] for piece in pieces] == ["None"] * (len(pieces) - 1) + ["stop"]


def test_max_tokens_cuts_an_answer_short(model, count):
    cut = answer(model, max_tokens=3)
    assert cut["finish_reason"] == "length"
    assert cut["num_output_tokens"] == count(cut["text_output"]) == 3


def test_a_stop_string_ends_an_answer_and_is_left_out(model):
    cut = answer(model, stop=["Paris"])
    assert cut["finish_reason"] == "stop"
    assert cut["text_output"] == answer(model)["text_output"].partition("Paris")[0]


def test_a_seed_repeats_a_sampled_answer(model):
    first, again, other = (
        answer(model, "Once upon a time", temperature=1.5, max_tokens=12, seed=seed)["text_output"]
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_generate_over_http_echoes_the_prompt_and_goes_on(server, model):
    prompt = "Café ☕. The capital of France is"
    body = {"text_input": prompt, "parameters": {"temperature": 0, "max_tokens": 8}}
    url = f"http://{server.http}/v2/models/{model.name}/generate"
    text = requests.post(url, json=body, timeout=300).json()["text_output"]
    assert text.startswith(prompt) and len(text) > len(prompt)


def test_a_prompt_over_the_folders_limit_is_refused(model, model_json):
    limit = model_json["max_model_len"]
    (reply,) = drain(model, request(" word" * (limit + 1)))
    assert reply.status != "OK" and str(limit) in reply.message
    assert "Paris" in answer(model)["text_output"]


def test_a_bad_sampling_parameter_is_refused(model):
    (reply,) = drain(model, request(temperature=-1))
    assert reply.status != "OK"
    assert "Paris" in answer(model)["text_output"]


def test_cancelling_stops_the_engines_work(server, model):
    endless = request(streamed=True, max_tokens=2000, ignore_eos=True)
    with contextlib.closing(stream(model, endless, timeout=300)) as replies:
        assert next(replies).status == "OK"
        busy = cpu_seconds_in_two(server)
    assert eventually(lambda: cpu_seconds_in_two(server) < busy / 4, seconds=10)
    assert "Paris" in answer(model)["text_output"]


def test_vllms_own_sockets_are_on_loopback(server):
    sockets = [each for process in processes(server) for each in process.net_connections("tcp")]
    addresses = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
