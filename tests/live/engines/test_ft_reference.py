"""The CPU reference runtime behind the real Triton, against transformers on the original models."""

import json
import shutil

import numpy as np
import pytest
import torch
from ft_helpers import END, POSITIONS, VOCABULARY, checkpoint, request, tiny, word_list
from helpers import ROOT, call_in_one_batch, tritonlab
from hypothesis import given, settings
from hypothesis import strategies as st

from tritonlab import LabError, bench, material
from tritonlab.classroom import server_checks
from tritonlab.course import Lesson
from tritonlab.course.agreement import batched_against_single
from tritonlab.engines.fastertransformer.rows import read_words
from tritonlab.server import EmbeddedServer, LoadError, live
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab_tools import repository
from tritonlab_tools.client.calls import call

pytestmark = pytest.mark.slow

MODELS = ROOT / material.FT_REPOSITORY
ORIGINALS = {"t5": tiny("gated"), "gpt": tiny("gpt")}
PROMPTS = [[7, 20, 33, 4, 12, 9], [15], [40, 41, 8]]
both = pytest.mark.parametrize("kind", ORIGINALS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    models = shutil.copytree(MODELS, tmp_path_factory.mktemp("ft") / "models")
    shutil.copytree(ROOT / "model_repository/gpt2-pytorch", models / "gpt2-pytorch")
    with EmbeddedServer(models, config_name="cpu", options=[IMPORT_ONCE]) as server:
        for kind, model in ORIGINALS.items():
            made = checkpoint(model, tmp_path_factory.mktemp(kind), tp=2)
            changes = {"model_checkpoint_path": str(made), "tensor_para_size": "2"}
            server.load(kind, parameters=changes)
        server.load("gpt2-pytorch", parameters={"weights": str(made.parents[1] / "source")})
        yield server


def outputs(server, kind, prompts, *steps, **settings):
    reply = call(server.endpoint(kind), request(kind, prompts, *steps, **settings))
    assert reply.status == "OK", reply.message
    return reply.outputs


def new_tokens(server, kind, prompts, *steps, beam=0, **settings):
    """Cut by sequence_length, so that it is tested too."""
    found = outputs(server, kind, prompts, *steps, **settings)
    width = max(map(len, prompts)) if kind == "gpt" else 0
    starts = [len(prompt) if kind == "gpt" else 0 for prompt in prompts]
    rows = zip(found["output_ids"], found["sequence_length"], starts, strict=True)
    return [ids[beam][start : start + length[beam] - width] for ids, length, start in rows]


def expected(kind, prompt, steps=8, **options):
    found = ORIGINALS[kind].generate(
        torch.tensor([prompt]), max_new_tokens=steps, pad_token_id=END, use_cache=False, **options
    )
    rows = found[:, len(prompt) if kind == "gpt" else 1 :].tolist()
    return [row[: row.index(END) + 1] if END in row else row for row in rows]


def log_probs_of(kind, prompt, tokens):
    """The original model's log-probabilities for all tokens, at each step."""
    if kind == "gpt":
        logits = ORIGINALS[kind](torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
    else:
        logits = ORIGINALS[kind](torch.tensor([prompt]), labels=torch.tensor([tokens])).logits[0]
    return logits.detach().log_softmax(-1)


@both
def test_the_cpu_config_has_the_real_configs_tensors(kind):
    real, cpu = (repository.read_config(MODELS / kind, name) for name in (None, "cpu"))
    assert (real["backend"], cpu["backend"]) == ("fastertransformer", "python")
    for part in ("input", "output", "max_batch_size", "dynamic_batching", "instance_group"):
        assert real.get(part) == cpu.get(part)
    assert set(repository.parameters(real)) == set(repository.parameters(cpu))


@both
@pytest.mark.parametrize("penalty", [1.0, 3.0])
def test_greedy_rows_equal_the_original_models(server, kind, penalty):
    wanted = [expected(kind, prompt, repetition_penalty=penalty)[0] for prompt in PROMPTS]
    assert new_tokens(server, kind, PROMPTS, repetition_penalty=penalty) == wanted


def test_a_gpt_answer_is_the_prompt_then_new_tokens_then_fill(server):
    found = outputs(server, "gpt", PROMPTS, [2, 5, 1], end_id=50)
    for prompt, steps, [ids] in zip(PROMPTS, [2, 5, 1], found["output_ids"], strict=True):
        assert ids == (prompt + expected("gpt", prompt, steps, eos_token_id=50)[0] + [50] * 9)[:11]
    assert found["response_input_lengths"] == [[6], [1], [3]]
    assert "cum_log_probs" not in found


def test_t5_starts_from_each_rows_own_start_id(server):
    wanted = [expected("t5", PROMPTS[0], decoder_start_token_id=n)[0] for n in (0, 23)]
    assert wanted[0] != wanted[1]
    assert new_tokens(server, "t5", [PROMPTS[0]] * 2, start_id=[0, 23]) == wanted


@both
@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_beams_equal_the_original_models(server, kind, penalty):
    prompt = PROMPTS[0]
    end = expected(kind, prompt)[0][2]  # so that beams end at different lengths
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": penalty}
    wanted = expected(kind, prompt, eos_token_id=end, **options)
    asked = {"beam_width": 3, "len_penalty": penalty, "end_id": end, "is_return_log_probs": True}
    totals = outputs(server, kind, PROMPTS, **asked)["cum_log_probs"][0]
    for beam in range(3):
        tokens = new_tokens(server, kind, PROMPTS, beam=beam, **asked)[0]
        assert tokens == wanted[beam][: len(tokens)]
        assert tokens[-1] == end or len(tokens) == 8
        steps = log_probs_of(kind, prompt, tokens)[range(len(tokens)), tokens]
        assert totals[beam] == pytest.approx(float(steps.sum()), abs=1e-3)


@both
def test_sampling_follows_top_k_top_p_and_temperature(server, kind):
    prompt, seeds = PROMPTS[0], list(range(300))
    ranked = (log_probs_of(kind, prompt, [0])[0] / 4).softmax(-1).sort(descending=True)

    def drawn(**settings):
        rows = new_tokens(server, kind, [prompt] * 300, 1, random_seed=seeds, **settings)
        return [token for [token] in rows]

    assert set(drawn(runtime_top_k=3, temperature=4)) == set(ranked.indices[:3].tolist())
    just_four = float(ranked.values[:4].sum() - ranked.values[3] / 2)
    assert set(drawn(runtime_top_p=just_four, temperature=4)) == set(ranked.indices[:4].tolist())
    share = drawn(runtime_top_p=1, temperature=4).count(int(ranked.indices[0])) / 300
    assert share == pytest.approx(float(ranked.values[0]), abs=0.08)
    assert set(drawn(runtime_top_p=1, temperature=0)) == {int(ranked.indices[0])}


def test_all_64_bits_of_a_seed_count(server):
    drawing = {"runtime_top_p": 1, "temperature": 100, "random_seed": [7, 7, 7 + 2**32]}
    first, same, other = new_tokens(server, "gpt", [PROMPTS[0]] * 3, **drawing)
    assert first == same != other


@both
def test_log_probabilities_are_among_the_top_k_and_their_sum_among_all(server, kind):
    asked = {"runtime_top_k": 5, "random_seed": 2**63 + 1, "is_return_log_probs": True}
    (tokens,) = new_tokens(server, kind, PROMPTS[:1], **asked)
    found = outputs(server, kind, PROMPTS[:1], **asked)
    every = log_probs_of(kind, PROMPTS[0], tokens)
    chosen = every[range(len(tokens)), tokens]
    assert found["cum_log_probs"] == [[pytest.approx(float(chosen.sum()), abs=1e-3)]]
    within = (chosen - every.topk(5).values.logsumexp(-1)).tolist()
    assert found["output_log_probs"][0][0][: len(tokens)] == pytest.approx(within, abs=1e-3)


@both
def test_stop_words_and_bad_words_apply_to_their_own_row(server, kind):
    def run(**settings):
        return new_tokens(server, kind, [PROMPTS[0]] * 3, repetition_penalty=50, **settings)

    plain = run()[0]
    assert len(set(plain[:4])) == 4
    lists = [word_list([[2, 2, 2], plain[1:3]]), word_list([]), word_list([[plain[3], plain[2]]])]
    assert run(stop_words_list=lists)[:2] == [plain[:3], plain]
    assert len(run(stop_words_list=lists)[2]) > 3
    banned, free, _ = run(bad_words_list=lists)
    assert (banned[:2], banned[2] != plain[2], free) == (plain[:2], True, plain)

    best = run(beam_width=2)[0]
    assert best[0] not in run(beam_width=2, bad_words_list=[word_list([best[:1]])] * 3)[0]
    assert run(beam_width=2, stop_words_list=[word_list([best[:1]])] * 3)[0] == best[:1]


tokens = st.integers(0, VOCABULARY - 1)
prompts = st.lists(st.lists(tokens, min_size=1, max_size=30), min_size=1, max_size=3)


def test_batched_equals_single_whatever_the_settings(server):
    shared = []

    @settings(max_examples=8)
    @given(st.lists(st.tuples(prompts, *[st.integers(0, 30)] * 3), min_size=3, max_size=5))
    def compare(cases):
        # Some of these are too long for the model's positions, or ask for nothing, and so fail.
        requests = [
            request("gpt", rows, steps, runtime_top_k=k, random_seed=seed, beam_width=1 + k // 28)
            for rows, steps, k, seed in cases
        ]
        agreement = batched_against_single(server.endpoint("gpt"), requests)
        assert agreement.differences == []
        assert {reply.status for reply in agreement.alone} <= {"OK", "INVALID_ARGUMENT"}
        shared.append(agreement.shared)

    compare()
    assert any(shared)


def test_a_long_prompt_and_a_long_answer_can_share_a_batch(server):
    requests = [request("gpt", [[3] * (POSITIONS - 1)], 1), request("gpt", [[3]], POSITIONS - 1)]
    for name in ("gpt", "gpt2-pytorch"):
        replies = call_in_one_batch(server.endpoint(name), requests)
        assert [reply.status for reply in replies] == ["OK", "OK"]


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("gpt", {"top_p_decay": 0.9}, "top_p_decay is not supported"),
        ("gpt", {"beam_search_diversity_rate": 0.5}, "beam_search_diversity_rate is not"),
        ("gpt", {"is_return_context_embeddings": True}, "is_return_context_embeddings is not"),
        ("t5", {"ia3_tasks": 0}, "ia3_tasks is not supported"),
        ("gpt", {"input_lengths": 7}, "input_lengths is 7; it must be from 1 to 6"),
        ("gpt", {"request_output_len": 35}, "request_output_len is 35; it must be from 1 to 34"),
        ("gpt", {"temperature": float("nan")}, "temperature is nan"),
        ("gpt", {"end_id": VOCABULARY}, "end_id is 51"),
        ("gpt", {"beam_width": [1, 2, 1]}, "beam_width differs between rows"),
        ("t5", {"max_output_len": [4, 5, 4]}, "max_output_len differs between rows"),
        ("t5", {"stop_words_list": [[[5, 6], [3, -1]]] * 3}, "stop_words_list has the offset 3"),
        ("t5", {"bad_words_list": [word_list([[99]])] * 3}, "bad_words_list holds the token 99"),
    ],
)
def test_a_bad_request_is_refused_by_name(server, kind, settings, message):
    reply = call(server.endpoint(kind), request(kind, PROMPTS, **settings))
    assert (reply.status, message in reply.message) == ("INVALID_ARGUMENT", True), reply.message


def test_a_bad_request_fails_alone_in_a_batch(server):
    # Triton batches only requests that have the same optional inputs.
    requests = [request("gpt", PROMPTS, end_id=end) for end in (VOCABULARY, END)]
    bad, good = call_in_one_batch(server.endpoint("gpt"), requests)
    assert (bad.status, good.outputs) == ("INVALID_ARGUMENT", outputs(server, "gpt", PROMPTS))


@both
def test_takes_every_tensor_that_fts_example_clients_send(server, kind):
    none = [[[0], [-1]]] * 3
    neutral = {"runtime_top_k": 1, "runtime_top_p": 0, "beam_search_diversity_rate": 0}
    neutral |= {"temperature": 1, "len_penalty": 1, "repetition_penalty": 1, "random_seed": 0}
    neutral |= {"is_return_log_probs": True, "beam_width": 1, "start_id": 0, "end_id": END}
    neutral |= {"bad_words_list": none, "stop_words_list": none}
    assert new_tokens(server, kind, PROMPTS, **neutral) == new_tokens(server, kind, PROMPTS)


@given(st.lists(st.lists(tokens, min_size=1, max_size=4), max_size=4))
def test_a_word_list_reads_back(words):
    assert read_words("list", *word_list(words, 16)) == words


@given(st.lists(st.integers(-2, 7), min_size=5, max_size=5))
def test_any_offsets_give_whole_words_or_a_refusal(ends):
    try:
        words = read_words("list", [10, 11, 12, 13, 14], ends)
    except ValueError as error:
        assert str(error).startswith("list has the offset")
    else:
        assert all(words)
        assert [t for word in words for t in word] == list(range(10, 10 + max(0, *ends)))


def test_the_pytorch_baseline_gives_the_same_answers(server):
    requests = [request("gpt", PROMPTS[:n], [3, 6, 3][:n], end_id=END) for n in (1, 2, 3)]
    requests.append(request("gpt", [[VOCABULARY]], end_id=END))
    baseline = batched_against_single(server.endpoint("gpt2-pytorch"), requests)
    assert baseline.differences == []
    for sent, reply in zip(requests, baseline.together, strict=True):
        reference = call(server.endpoint("gpt"), sent)
        assert reply.status == reference.status
        assert reply.outputs.get("output_ids") == reference.outputs.get("output_ids")
    assert server_checks.check_model(server.endpoint("gpt2-pytorch")).verdict == "ok"


def test_a_parameter_that_it_cannot_honour_stops_the_load(server):
    with pytest.raises(LoadError, match="data_type is 'fp16', which the CPU reference") as error:
        server.load("t5", parameters={"data_type": "fp16"})
    assert "reference.py" not in str(error.value)


def test_lessons_and_their_load_go_to_the_engines_address(server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITON_FT_URL", server.http)
    monkeypatch.setenv("TRITONLAB_TURNS", str(tmp_path / "turns"))
    lab = Lesson("01", workspace=tmp_path)
    try:
        gpt = lab.serve("gpt")
        assert gpt == server.endpoint("gpt")
        with pytest.raises(LabError, match="unset TRITON_FT_URL"):
            lab.serve("gptj")
        sent = request("gpt", PROMPTS[:1])
        step = {name: {"content": a[0].tolist(), "shape": a.shape[1:]} for name, a in sent.items()}
        (tmp_path / "input.json").write_text(json.dumps({"data": [step]}))
        flags = f"-m gpt -i grpc -u {gpt.grpc} --input-data input.json --request-count 4"
        before = live.counters(gpt)
        bench.perf_analyzer(flags)
        assert (live.counters(gpt) - before).answered in (4, 8)  # a stalled run is repeated
        with pytest.raises(LabError, match="allows a load test 256 callers"):
            bench.perf_analyzer(f"{flags} --concurrency-range 300")
    finally:
        lab.close()


@pytest.mark.long
def test_the_benchmark_scores_both_tensor_parallel_sizes_alike():
    done = tritonlab("bench", "ft-bleu", "--quick")
    assert done.returncode == 0, done.stderr
    one, two = (np.array(line.split()[-3:], float) for line in done.stdout.splitlines()[-2:])
    assert (one.tolist(), one[0] > 25) == (two.tolist(), True)
