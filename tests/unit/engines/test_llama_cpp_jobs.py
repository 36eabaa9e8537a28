"""The parts of the llama_cpp model that need neither Triton nor llama.cpp."""

import json
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llm_helpers import LLAMA_CPP

jobs = runpy.run_path(str(LLAMA_CPP / "llama_cpp/1/jobs.py"))
Job, Sampling, read_sampling = jobs["Job"], jobs["Sampling"], jobs["read_sampling"]
VALUES = st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.lists(st.text())


@given(st.sampled_from([*Sampling.model_fields, "other"]), VALUES)
def test_any_setting_is_read_or_refused_under_its_name(name, value):
    try:
        assert read_sampling(json.dumps({name: value})).max_tokens >= 1
    except ValueError as problem:
        assert str(problem).startswith(name)


@pytest.mark.parametrize("text", ["", "[]", "{", "[" * 100_000], ids=len)
def test_what_is_no_json_object_is_refused(text):
    with pytest.raises(ValueError, match="must be a JSON object"):
        read_sampling(text)


@given(st.text("ab🐙", min_size=1), st.text("ab🐙", min_size=1, max_size=3))
def test_settled_text_is_never_taken_back_and_ends_before_the_stop_string(text, stop):
    pieces = [bytes([byte]) for byte in text.encode()]
    job = Job([0], Sampling(stop=stop, max_tokens=len(pieces)))
    while not job.finish_reason:
        settled = job.settled_text
        job.add(pieces[job.written], is_end=False, room=10**6)
        assert job.settled_text.startswith(settled)
    assert job.settled_text == text.partition(stop)[0]
    assert job.finish_reason == ("stop" if stop in text else "length")
