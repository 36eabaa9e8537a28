import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.schema import ChatRequest, CompletionRequest, read_request

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hé"}], "seed": 1}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=6,
)


def read(kind=ChatRequest, **fields):
    base = CHAT if kind is ChatRequest else {"model": "m", "prompt": "Hi"}
    return read_request(kind, json.dumps(base | fields).encode())


def refusal(*kind, **fields):
    with pytest.raises(ApiError) as caught:
        read(*kind, **fields)
    assert caught.value.status == 400
    assert caught.value.param in str(caught.value)
    return caught.value.code, caught.value.param


@given(st.sampled_from([*ChatRequest.model_fields, "n", "tools", "other"]), JSON)
def test_any_value_of_a_field_is_read_or_refused_under_that_name(name, value):
    try:
        assert 0 <= read(**{name: value}).temperature <= 2
    except ApiError as error:
        assert error.status == 400 and error.param.startswith(name)


@given(st.binary(max_size=30) | JSON.map(lambda value: json.dumps(value).encode()))
def test_bytes_that_are_no_request_get_status_400(body):
    with pytest.raises(ApiError) as caught:
        read_request(ChatRequest, body)
    assert caught.value.status == 400


@pytest.mark.parametrize("body", [b"[" * 100_000, b'{"model": "\\ud800"}', b'{"model": "\xe9"}'])
def test_deep_nesting_and_broken_text_are_not_json(body):
    with pytest.raises(ApiError, match="not valid JSON"):
        read_request(ChatRequest, body)


def test_a_body_saved_on_windows_reads_the_same():
    saved = json.dumps(CHAT, indent=1, ensure_ascii=False).replace("\n", "\r\n") + "\r\n\r\n"
    assert read_request(ChatRequest, saved.encode("utf-8-sig")) == read()


def test_options_that_are_switched_off_change_nothing():
    off = {"n": 1, "logprobs": False, "tools": [], "response_format": {"type": "text"}}
    assert read(**off, stop=None, user="someone", audio=None) == read()


@pytest.mark.parametrize(
    "name, value",
    [
        ("n", 2),
        ("logprobs", True),
        ("logprobs", 0),
        ("tools", [{"type": "function"}]),
        ("response_format", {"type": "json_object"}),
        ("logit_bias", {"1": 5}),
        ("temprature", 1),
    ],
)
def test_an_unsupported_option_is_named(name, value):
    assert refusal(**{name: value}) == ("unsupported_parameter", name)


@pytest.mark.parametrize(
    "name, value",
    [
        ("temperature", 2.1),
        ("top_p", -0.1),
        ("max_tokens", 0),
        ("max_tokens", "5"),
        ("max_completion_tokens", True),
        ("seed", 2**63),
        ("stop", list("abcde")),
        ("messages", []),
        ("messages", CHAT["messages"] * 1001),
    ],
)
def test_a_value_out_of_range_is_named(name, value):
    assert refusal(**{name: value}) == ("invalid_value", name)


def test_a_fault_inside_a_message_is_named_by_its_place():
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    assert refusal(messages=[picture])[1] == "messages[0].content[0].image_url"
    assert refusal(messages=[{"role": "tool", "content": "x"}])[1] == "messages[0].role"


def test_a_completion_takes_one_prompt_and_16_tokens_by_default():
    assert read(CompletionRequest, prompt=["Hi"]).token_limit == 16
    assert refusal(CompletionRequest, prompt=["Hi", "Ho"]) == ("invalid_value", "prompt")
