"""The in-flight translator's graphs, slots and workers, on tiny T5s with random weights."""

import sys
import threading
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import tokenizers
from helpers import run
from hypothesis import given, settings
from hypothesis import strategies as st
from in_flight_helpers import (
    CODE,
    T5,
    Sentence,
    Slots,
    Workers,
    builders,
    scores_among,
    translate_all,
)

WORDS, MOST_TOKENS = 64, 80  # some lengths pass 64, where a slot gives its memory back
SOURCES = st.builds(
    lambda length, seed: np.random.default_rng(seed).integers(2, WORDS, length).tolist(),
    st.sampled_from([2, 3, 9, 40, 65, 130]),
    st.integers(0, 1000),
)


@pytest.fixture(scope="module", params=["relu", "gated-gelu"])
def tiny(request, tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.T5Config(
        **{"vocab_size": WORDS, "d_model": 48, "d_ff": 96, "num_heads": 3, "d_kv": 24},
        **{"num_layers": 2, "relative_attention_max_distance": 24},
        feed_forward_proj=request.param,
        decoder_start_token_id=0,
    )
    model = transformers.T5ForConditionalGeneration(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
        elif "relative" in name or "shared" in name:
            weight.normal_(0, 2 if "relative" in name else 0.1)  # or it would repeat one token
    folder = tmp_path_factory.mktemp("t5")
    model.save_pretrained(folder)
    words = tokenizers.models.Unigram([(f"w{number}", -1.0) for number in range(WORDS)], 2)
    tokenizer = tokenizers.Tokenizer(words)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    for kind in ("float32", "int8"):
        builders()[0].build(str(folder), kind, folder / kind)

    def generate(source):
        return model.generate(torch.tensor([source]), max_new_tokens=MOST_TOKENS)[0, 1:].tolist()

    return SimpleNamespace(
        generate=generate, float32=T5(folder / "float32"), int8=T5(folder / "int8")
    )


def test_in_float32_every_token_is_the_one_that_transformers_writes(tiny):
    answers = []

    @settings(max_examples=4)
    @given(st.lists(SOURCES, min_size=3, max_size=5), st.integers(1, 3), st.integers(1, 2))
    def check(sources, slots, workers):
        answers.extend(expected := [tiny.generate(source) for source in sources])
        assert translate_all(tiny.float32, sources, slots, workers, MOST_TOKENS) == expected

    check()
    assert len({token for answer in answers for token in answer}) > 10
    assert max(map(len, answers)) == MOST_TOKENS


@settings(max_examples=15)
@given(SOURCES, st.lists(st.tuples(SOURCES, st.integers(-70, 60), st.integers(1, 90)), max_size=8))
def test_in_int8_no_neighbour_changes_one_bit_of_a_score(tiny, source, neighbours):
    assert scores_among(tiny.int8, source, 70, neighbours) == scores_among(tiny.int8, source, 70)


@pytest.mark.parametrize("relu_first", [False, True])
def test_the_largest_products_fit_in_the_16_bits_that_avx2_has_for_them(relu_first):
    matrix = np.array([[1] * 64, [-1] * 64] * 16, np.float32)
    graph = builders()[1].Graph(int8=True)
    layer = SimpleNamespace(weight=SimpleNamespace(numpy=lambda: matrix))
    rows = graph.input("rows", np.float32, [7, 64])
    graph.output("sums", graph.linear(rows, layer, relu_first=relu_first))
    session = onnxruntime.InferenceSession(graph.model.SerializeToString())
    [sums] = session.run(None, {"rows": np.ones((7, 64), np.float32)})
    assert np.allclose(sums, matrix.sum(axis=1))
    # With VNNI those sums are right whatever the weights are, so look at the weights too.
    [weights] = (each for each in graph.model.graph.initializer if each.dims == [64, 32])
    assert 2 * 255 * abs(np.frombuffer(weights.raw_data, np.int8).astype(int)).max() < 2**15


@pytest.fixture
def endless(tiny, monkeypatch):
    """A T5 that never ends a sentence, so each takes exactly its limit of tokens."""
    monkeypatch.setitem(tiny.int8.config, "eos_token_id", -1)
    return tiny.int8


def work_through(t5, slots, most_tokens, sentences):
    workers = Workers([Slots(t5, slots, 16, most_tokens)])
    for sentence in sentences:
        workers.submit(sentence)
    workers.close()


def test_a_sentence_joins_one_that_is_under_way(endless):
    workers, lengths, joined = Workers([Slots(endless, 2, 16, 40)]), [], threading.Event()
    second = Sentence([5, 1], lengths.append)

    def wanted():  # first asked at the start, then part of the way
        if first.answer and not joined.is_set():
            workers.submit(second)
            joined.set()
        return True

    first = Sentence([4, 1], lambda _: lengths.append(len(second.answer)), wanted)
    workers.submit(first)
    assert joined.wait(60)
    workers.close()
    assert (lengths, len(second.answer)) == ([40 - 16, None], 40)


def test_a_sentence_that_nobody_wants_gives_up_its_slot(endless):
    ends = []
    leaves = Sentence([4, 1], ends.append, lambda: not leaves.answer)
    never_starts, stays = (
        Sentence([4, 1], ends.append, lambda: False),
        Sentence([5, 1], ends.append),
    )
    work_through(endless, 1, 100, [leaves, never_starts, stays])
    assert ([len(s.answer) for s in (leaves, never_starts, stays)], ends) == ([16, 0, 100], [None])


def test_a_worker_reports_a_failure_and_goes_on(endless):
    ends = []
    work_through(endless, 1, 5, [Sentence(source, ends.append) for source in ([WORDS + 1], [5, 1])])
    assert [type(end) for end in ends] == [IndexError, type(None)]


def test_a_long_sentences_memory_is_given_back(endless):
    slots, sentences = Slots(endless, 2, 128, 128), [Sentence([5] * n, print) for n in (100, 90)]
    for sentence in sentences:
        slots.add(sentence)
    for _ in range(70):
        slots.step()
    assert slots.source.numbers.any() and slots.answer.numbers.any()
    for sentence in sentences:
        slots.remove(sentence)
    assert not slots.source.numbers.any() and not slots.answer.numbers.any()  # as new pages are


@pytest.mark.parametrize("first", ["slots", "tritonlab"])
def test_onnx_runtimes_telemetry_is_turned_off(tmp_path, monkeypatch, first):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    code = f"import os, {first}, onnxruntime; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], tmp_path)
    assert run([sys.executable, "-Bc", code], env=home, cwd=CODE).stdout == "1\n"
    assert list(tmp_path.iterdir()) == []  # where it would keep this machine's id
