"""TensorRT-LLM's CPU reference runtime, in the real Triton, with the real SmolLM2."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import requests
import tritonclient.grpc as grpcclient
from helpers import ROOT, eventually

from tritonlab import bench, material, weights
from tritonlab.course.servers import Servers
from tritonlab.engines.tensorrt_llm import kv_bytes_per_token
from tritonlab.server import EmbeddedServer, LoadError, live
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository
from tritonlab_tools.client import calls

pytestmark = pytest.mark.slow

MODELS = ROOT / material.LLM_REPOSITORY
FRONTS = ["ensemble", "tensorrt_llm_bls"]
CHINESE = "你好，世界！🐙 " * 3
PROMPTS = ["The sea is", "Once upon a time, in a village far from any road, there", CHINESE, "1"]
TYPES = {bool: bool, int: np.int32, float: np.float32}


@pytest.fixture(scope="module")
def folder():
    return weights.source_folder("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def server(folder):
    names = list(repository.find_models([MODELS]))
    with EmbeddedServer(MODELS, models=names, config_name="cpu", options=[IMPORT_ONCE]) as server:
        yield server


@pytest.fixture(scope="module")
def greedy(folder):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def generate(prompt, count, **options):
        tokens = tokenizer(prompt, return_tensors="pt")
        lengths = {"min_new_tokens": 1, "max_new_tokens": count}
        ids = model.generate(**tokens, **lengths, do_sample=False, **options)
        return tokenizer.decode(ids[0, tokens.input_ids.shape[1] :], skip_special_tokens=True)

    return generate


def tensors(text, count, **settings):
    request = {"text_input": [[text]]}
    for name, value in {"max_tokens": count, **settings}.items():
        kind = np.uint64 if name == "random_seed" else TYPES.get(type(value))
        request[name] = np.array([[value]], kind) if kind else value
    return request


def pieces(server, front, text, count, **settings):
    """Fails unless Triton saw the final flag."""
    replies = calls.drain(server.endpoint(front), tensors(text, count, **settings))
    assert [reply.message for reply in replies if reply.status != "OK"] == []
    return [reply.outputs["text_output"][0] for reply in replies]


def answer(*arguments, **settings):
    return "".join(pieces(*arguments, **settings))


def state(server):
    engine = server.endpoint("tensorrt_llm")
    jobs = live.gauges(engine, "nv_trt_llm_request_metrics")
    blocks = live.gauges(engine, "nv_trt_llm_kv_cache_block_metrics")
    return jobs["active"], jobs["waiting"], blocks["used"]


def steps(server):
    assert eventually(lambda: state(server) == (0, 0, 0))
    engine = server.endpoint("tensorrt_llm")
    return live.gauges(engine, "nv_trt_llm_general_metrics")["iteration_counter"]


def post(server, front, path="generate", **body):
    url = f"http://{server.http}/v2/models/{front}/{path}"
    return requests.post(url, json=body, stream=True, timeout=60)


def test_greedy_equals_transformers_alone_and_in_a_crowd(server, greedy):
    cases = list(zip(PROMPTS, [36, 9, 16, 5], strict=True))  # the first crosses into a new block
    expected = [greedy(*case) for case in cases]
    assert [answer(server, "ensemble", *case) for case in cases] == expected
    before = steps(server)
    with ThreadPoolExecutor(20) as pool:  # more than a batch holds, so some join midway
        crowd = pool.map(lambda case: answer(server, "tensorrt_llm_bls", *case), cases * 5)
        assert list(crowd) == expected * 5
    assert steps(server) - before < 5 * (36 + 9 + 16 + 5) / 2


@pytest.mark.parametrize("front", FRONTS)
def test_the_first_command_of_nvidias_guides_gives_text(server, greedy, front):
    body = {"text_input": "What is machine learning?", "max_tokens": 20}
    expected = greedy(*body.values())
    assert "learning" in expected
    for more in [{}, {"bad_words": "", "stop_words": ""}]:
        assert post(server, front, **body, **more).json()["text_output"] == expected
    # Left to itself, the model's first token ends the text.
    assert post(server, front, **body, min_length=0).json()["text_output"] == ""


@pytest.mark.parametrize("front", FRONTS)
def test_tokens_are_counted_on_request(server, front):
    def counts(**settings):
        reply = post(server, front, text_input="The sea is", max_tokens=6, **settings).json()
        return reply.get("num_input_tokens"), reply.get("num_output_tokens")

    both = {"return_num_input_tokens": True, "return_num_output_tokens": True}
    assert counts() == counts(**dict.fromkeys(both, False)) == (None, None)
    assert counts(return_num_output_tokens=True) == (None, 6)
    assert counts(return_num_input_tokens=True) == (3, None)
    assert counts(**both, exclude_input_in_output=False) == (3, 6)
    assert counts(**both, end_id=28) == (3, 2)  # " a vast", and the comma ends it
    assert counts(**both, stop_words=" vast") == (3, 2)


@pytest.mark.parametrize("front", FRONTS)
def test_a_streamed_response_counts_its_own_tokens(server, front):
    request = tensors(CHINESE, 16, stream=True, return_num_output_tokens=True)
    replies = calls.drain(server.endpoint(front), request)
    counts = [reply.outputs["num_output_tokens"][0][0] for reply in replies]
    assert (sum(counts), max(counts) > 1) == (16, True)


@pytest.mark.parametrize("front", FRONTS)
def test_a_parameter_that_is_no_setting_is_let_through(server, front):
    reply = post(server, front, text_input="The sea is", max_tokens=2, user="ada", tenant=7)
    assert reply.json()["text_output"] == " a vast"


@pytest.mark.parametrize("front", FRONTS)
def test_an_input_may_come_under_parameters(server, front):
    reply = post(server, front, text_input="The sea is", parameters={"max_tokens": 2})
    assert reply.json()["text_output"] == " a vast"


@pytest.mark.parametrize("front", FRONTS)
def test_streamed_pieces_are_whole_and_join_to_the_answer(server, front):
    for text, count in [(CHINESE, 16), (PROMPTS[0], 6)]:
        streamed = pieces(server, front, text, count, stream=True)
        whole = post(server, front, text_input=text, max_tokens=count).json()["text_output"]
        events = post(
            server, front, "generate_stream", text_input=text, max_tokens=count, stream=True
        )
        lines = filter(None, events.iter_lines())
        assert [json.loads(line[6:])["text_output"] for line in lines] == streamed
        assert ("".join(streamed), len(streamed) > 5, "�" in whole) == (whole, True, False)


def test_stop_words_end_id_and_the_prompt_in_the_answer(server, greedy):
    def ask(**settings):
        return answer(server, "ensemble", "The sea is", 6, **settings)

    plain = ask()
    assert plain.startswith(" a vast, mysterious")
    assert ask(stop_words=[["never", " vast,"]]) == " a vast,"
    assert ask(stop_words=[["vast"]]) == plain  # " vast" is another token
    assert ask(temperature=2.0, random_seed=1) == plain  # no top_k or top_p
    assert ask(end_id=28) == " a vast"  # the comma
    assert ask(end_id=28, min_length=6).count(" ") > 3
    assert ask(exclude_input_in_output=False) == "The sea is" + plain
    assert " vast" not in ask(bad_words=[[" a vast"]])
    penalised = answer(server, "ensemble", "no no no no", 6, repetition_penalty=2.0)
    assert penalised == greedy("no no no no", 6, repetition_penalty=2.0) != greedy("no no no no", 6)


def test_a_seed_gives_the_same_answer_in_any_company(server):
    def sample(seed):
        return answer(server, "ensemble", "Once", 6, top_k=50, top_p=0.95, random_seed=seed)

    seeds, start = [1, 2, 2**63 + 1], steps(server)
    alone = list(map(sample, seeds))
    before = steps(server)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(sample, seeds * 2)) == alone * 2
    assert steps(server) - before < 2 * (before - start)  # so they did have company
    assert len(set(alone)) == 3


@pytest.mark.parametrize("front", FRONTS)
def test_each_row_of_a_request_is_answered_under_its_index(server, front):
    rows = [PROMPTS[1], "", PROMPTS[0]]
    request = {"text_input": [[row] for row in rows], "max_tokens": np.int32([[4], [4], [2]])}
    got = {
        reply.outputs["batch_index"][0][0]: reply.outputs["text_output"][0]
        for reply in calls.drain(server.endpoint(front), request)
    }
    assert got == {0: answer(server, front, rows[0], 4), 1: "", 2: " a vast"}


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_tokens": 5000}, "the whole KV cache holds 4,096"),
        ({"max_tokens": 0}, "(max_tokens) is 0"),
        ({"beam_width": 2}, "beam_width can only be 1"),
        ({"top_p": 1.5}, "(top_p) is 1.5"),
        ({"end_id": 10**6}, "end_id is"),
        ({"return_log_probs": True}, "return_log_probs"),
        ({"return_perf_metrics": True}, "return_perf_metrics came as a request parameter"),
        ({"seed": 1}, "seed came as a request parameter"),
        ({"temprature": 1}, "temprature came as a request parameter"),
        ({"temprature": 0.5}, "temprature"),
        ({"parameters": {"max_new_tokens": 5}}, "max_new_tokens came as a request parameter"),
        ({"prompt_vocab_size": 3}, "prompt_vocab_size is not supported"),
        ({"decoder_text_input": "a"}, "decoder_text_input is not supported"),
        ({"text_input": "a" * 100_001}, "text_input is over 100,000 bytes"),
    ],
)
def test_a_bad_request_is_refused_by_name(server, front, settings, cause):
    reply = post(server, front, **{"text_input": "Hi", "max_tokens": 2, **settings})
    assert (reply.status_code, cause in reply.json()["error"]) == (400, True)


@pytest.mark.parametrize("front", FRONTS)
def test_a_stream_that_fails_still_ends(server, front):
    for request, cause in [(tensors(b"\xff", 2), "UTF-8"), (tensors("Hi", 9999), "ask for fewer")]:
        (reply,) = calls.drain(server.endpoint(front), request, timeout=20)
        assert cause in reply.message


def ids(count, **more):
    row = {"input_ids": [5, 6], "input_lengths": [2], "request_output_len": [count]}
    return {name: np.int32([value]) for name, value in row.items()} | {
        name: np.array([[value]]) for name, value in {"streaming": True, **more}.items()
    }


def test_leaving_or_a_stop_request_ends_the_work_except_behind_the_ensemble(server):
    def steps_after_leaving(name, request):
        before = steps(server)
        with contextlib.closing(calls.stream(server.endpoint(name), request)) as replies:
            next(replies)
        return steps(server) - before

    assert steps_after_leaving("tensorrt_llm", ids(2000)) < 1000
    endless = tensors("a", 2000, end_id=-1, stream=True)
    assert steps_after_leaving("tensorrt_llm_bls", endless) < 1000
    assert steps_after_leaving("ensemble", tensors("a", 30, end_id=-1, stream=True)) == 30

    engine = server.endpoint("tensorrt_llm")
    running = calls.stream(engine, ids(2000), request_id="mine")
    next(running)
    assert "needs the id" in next(calls.stream(engine, ids(1, stop=True))).message
    assert list(calls.stream(engine, ids(1, stop=True), request_id="mine")) == []
    assert {reply.status for reply in running} == {"OK"}
    assert eventually(lambda: state(server) == (0, 0, 0))


def test_200_abandoned_streams_leak_nothing(server):
    def threads():
        stubs = psutil.Process(server.pid).children(recursive=True)
        (front,) = (p for p in stubs if "tensorrt_llm_bls" in " ".join(p.cmdline()[1:2]))
        return front.num_threads()

    expected, before = answer(server, "tensorrt_llm_bls", PROMPTS[0], 4), threads()
    body = {"text_input": "a", "max_tokens": 1000, "end_id": -1, "stream": True}
    with contextlib.ExitStack() as callers:
        client = callers.enter_context(grpcclient.InferenceServerClient(server.grpc))
        callers.enter_context(post(server, "tensorrt_llm_bls", "generate_stream", **body))
        client.start_stream(lambda result, error: None)
        callers.callback(client.stop_stream, cancel_requests=True)
        for _ in range(199):
            inputs = calls._inputs(tensors("a", 1000, end_id=-1, stream=True))
            client.async_stream_infer("tensorrt_llm_bls", inputs)
        assert eventually(lambda: state(server)[:2] == (4, 196), 60)  # four fill the cache
        refused = post(server, "tensorrt_llm_bls", text_input="a", max_tokens=5000)
        assert (refused.status_code, state(server)[1] > 100) == (400, True)
    assert eventually(lambda: state(server) == (0, 0, 0), 60)
    assert eventually(lambda: threads() <= before)
    assert answer(server, "tensorrt_llm_bls", PROMPTS[0], 4) == expected


def test_the_calculator_gives_the_real_allocation(server, folder):
    memory = live.gauges(server.endpoint("tensorrt_llm"), "nv_trt_llm_runtime_memory_metrics")
    assert memory["cpu"] == 4096 * kv_bytes_per_token(folder, "float32")


@pytest.mark.parametrize("front", FRONTS)
def test_perf_analyzer_counts_each_token_once(server, front):
    model = server.endpoint(front)
    run = bench.measure_streams(model, ["The sea is"], [3, 5, 2], concurrency=1)
    assert list(map(len, run.pieces_ms)) == [3, 5, 2]
    assert run.tokens_per_second == pytest.approx(run.throughput * 10 / 3)


def test_a_lesson_is_sent_to_the_engine_that_the_variable_names(server, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_TRTLLM_URL", server.http)
    monkeypatch.setenv("TRITONLAB_TURNS", str(tmp_path / "turns"))
    model = Servers(tmp_path, load_track("cpu")).serve("ensemble", None)
    assert model == server.endpoint("ensemble")
    run = bench.measure_streams(model, ["The sea is"], [3], concurrency=1)
    assert (len(run.pieces_ms[0]), run.other_requests) == (3, 0)


def test_only_in_flight_batching_lets_a_request_join_midway(server):
    def shared_steps():
        engine, before = server.endpoint("tensorrt_llm"), steps(server)
        first = calls.stream(engine, ids(30))
        next(first)
        assert len(calls.drain(engine, ids(3))) == 3
        list(first)
        return 33 - (steps(server) - before)

    assert shared_steps() == 3
    server.load("tensorrt_llm", parameters={"gpt_model_type": "V1"})
    assert shared_steps() == 0
    with pytest.raises(LoadError, match="gpt_model_type is 'static'"):
        server.load("tensorrt_llm", parameters={"gpt_model_type": "static"})
