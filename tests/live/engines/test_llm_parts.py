"""The reference runtime's parts, with no server."""

import json

import numpy as np
import pytest
from helpers import ROOT, tritonlab
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError, weights
from tritonlab.bench.suites.llm import LlmResults
from tritonlab.engines.tensorrt_llm import kv_bytes_per_token
from tritonlab.engines.tensorrt_llm.jobs import Job
from tritonlab.engines.tensorrt_llm.sampling import choose
from tritonlab.engines.tensorrt_llm.scheduler import Scheduler
from tritonlab.engines.tensorrt_llm.text import Text, find_weights

PHI_2 = {"num_hidden_layers": 32, "num_attention_heads": 32, "hidden_size": 2560}
sizes = st.integers(1, 12)


@given(st.lists(st.tuples(sizes, sizes, st.integers(0, 20)), max_size=20), st.booleans())
def test_the_scheduler_shares_no_block_keeps_the_order_and_finishes_all(arrivals, in_flight):
    scheduler = Scheduler(blocks=8, tokens_per_block=4, max_batch=3, in_flight=in_flight)
    queued, started = [], []
    for step in range(300):
        queued += (new := [Job([0] * p, n) for p, n, at in arrivals if at == step])
        scheduler.waiting += new
        old, batch = list(scheduler.running), scheduler.next_batch()
        assert in_flight or not old or batch == old
        assert len(batch) <= 3
        held = [block for job in batch for block in job.blocks]
        assert sorted(held + scheduler.free) == list(range(8))
        for job in batch:
            assert 0 <= 4 * len(job.blocks) - job.length < 4
            started += [] if job.written else [job]
            job.add(1)
            if job.finished:
                scheduler.remove(job)
    assert started == queued
    assert [len(job.written) for job in queued] == [job.max_new_tokens for job in queued]


@pytest.mark.parametrize("kind", ["llama", "phi", "gpt2"])
def test_a_mixed_batch_over_scattered_blocks_gives_transformers_scores(tmp_path, kind):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from tritonlab.engines.tensorrt_llm.forward import PagedModel

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 50}
    shape |= {} if kind == "gpt2" else {"num_key_value_heads": 2, "intermediate_size": 16}
    config = AutoConfig.for_model(kind, **shape, initializer_range=0.5)
    original = AutoModelForCausalLM.from_config(config).eval()
    original.save_pretrained(tmp_path)
    model, scheduler = PagedModel(tmp_path, 12, 4), Scheduler(12, 4, 3, in_flight=True)
    model.pool.fill_(np.nan)  # a slot that is read before it is written would show
    scheduler.waiting += [Job(list(range(n, 2 * n)), 10 - n) for n in (1, 7, 4, 5, 9)]
    while batch := scheduler.next_batch():
        for job, logits in zip(batch, model.next_logits(batch), strict=True):
            expected = original(torch.tensor([job.prompt + job.written])).logits[0, -1]
            assert torch.allclose(logits, expected, atol=1e-3)
            job.add(int(logits.argmax()))
            if job.finished:
                scheduler.remove(job)
    assert model.pool.nbytes == 48 * kv_bytes_per_token(tmp_path, "float32")


@pytest.fixture(
    scope="module", params=["HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"]
)
def text(request):
    return Text(find_weights(weights.source_folder(request.param)))


@given(st.text("ab c.é你🐙\n�", max_size=12), st.lists(st.integers(0, 300), max_size=6))
def test_whole_pieces_join_to_the_whole_text(text, words, stray):
    tokens, held, joined = text.encode(words) + stray, [], ""
    for token in tokens:
        held.append(token)
        if text.is_whole(held):
            joined, held = joined + text.decode(held), []
    assert joined + text.decode(held) == text.decode(tokens)
    assert text.is_whole(text.encode(f"{words} a"))  # or holding all back would pass


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0, 1, 0]),
        ({"top_k": 3}, [0.3, 0.6, 0.1]),
        ({"top_k": 2}, [1 / 3, 2 / 3, 0]),
        ({"top_p": 0.7}, [1 / 3, 2 / 3, 0]),
        ({"top_p": 1, "temperature": 0.5}, [9 / 46, 36 / 46, 1 / 46]),
        ({"top_k": 3, "temperature": 0}, [0, 1, 0]),
        ({"presence_penalty": 1}, [1, 0, 0]),
        ({"frequency_penalty": 0.4}, [1, 0, 0]),
    ],
)
def test_sampling_draws_from_the_right_distribution(settings, shares):
    logits = np.log([0.3, 0.6, 0.1])
    draws = [choose(Job([1, 1], 1, seed=seed, **settings), logits) for seed in range(1000)]
    assert np.bincount(draws, minlength=3) / 1000 == pytest.approx(shares, abs=0.04)


def test_the_calculator_gives_the_incidents_bytes():
    assert 436_352 * kv_bytes_per_token(PHI_2, "float16", tp=2) == 71_491_911_680
    grouped = PHI_2 | {"num_key_value_heads": 2, "head_dim": 128}
    assert kv_bytes_per_token({"text_config": grouped}, "FP8", tp=4) == 2 * 32 * 128


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (json.dumps(PHI_2), {"tp": 3}, "cannot be shared evenly"),
        (json.dumps(PHI_2), {"dtype": "half"}, "Use one of"),
        (json.dumps(PHI_2 | {"kv_lora_rank": 512}), {}, "does not hold"),
        ("{}", {}, "num_attention_heads"),
        ("[" * 100_000, {}, "nests too deeply"),
    ],
    ids=range(5),
)
def test_the_calculator_refuses_what_it_cannot_know(tmp_path, content, options, cause):
    (tmp_path / "config.json").write_text(content, encoding="utf-8-sig")
    with pytest.raises(LabError, match=cause):
        kv_bytes_per_token(tmp_path, **options)


def test_stored_results_open():
    results = LlmResults.load(ROOT / "tests/stored/llm-format-1.json")
    assert "16 streams give 8.0 times" in results.report()
    assert "gives 2.00 times static's, and 0.10 of its p95" in results.report()


@pytest.mark.slow
@pytest.mark.long
def test_the_benchmark_saves_what_it_prints(tmp_path):
    done = tritonlab("bench", "llm", "--quick", env={"TRITONLAB_WORKSPACE": tmp_path})
    (saved,) = tmp_path.glob("results/llm-*.json")
    again = tritonlab("bench", saved).stdout
    assert ("mixed, in-flight" in again, again in done.stdout) == (True, True)
    assert saved.with_suffix(".png").exists()
    engines = LlmResults.load(saved).engines
    assert len(engines) == 5 and all(min(each.speeds) > 0 for each in engines.values())
    assert "% of llama-server" in again and "through ./lab openai: " in again
