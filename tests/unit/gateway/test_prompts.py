"""Chat templates other than SmolLM2's, on a tokenizer of five words."""

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.prompts import Prompts
from tritonlab.gateway.schema import ChatRequest

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
    " {{ m.role }} {{ m.content }}{% endfor %} assistant"
)


def prompt_of(folder, template, role="user", content="hi"):
    words = {word: n for n, word in enumerate(["<s>", "?", "user", "assistant", "hi"])}
    inner = Tokenizer(models.WordLevel(words, "?"))
    inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    inner.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    options = {"tokenizer_object": inner, "bos_token": "<s>", "chat_template": template}
    PreTrainedTokenizerFast(**options).save_pretrained(folder)
    request = ChatRequest(model="m", messages=[{"role": role, "content": content}])
    return Prompts(str(folder), 100).make(request)


def test_a_start_token_that_the_engine_adds_is_not_sent_too(tmp_path):
    prompt = prompt_of(tmp_path, TEMPLATE)
    assert (prompt.text, prompt.tokens, prompt.room) == (" user hi assistant", 4, 96)


def test_a_message_stays_text_in_the_template(tmp_path):
    assert "{{ 7 * 7 }}" in prompt_of(tmp_path, TEMPLATE, content="{{ 7 * 7 }}").text


@pytest.mark.parametrize(
    "template, role, cause",
    [(TEMPLATE, "system", "No system role"), (None, "user", "Use /v1/completions")],
    ids=["refused", "no template"],
)
def test_what_the_template_cannot_take_is_a_bad_request(tmp_path, template, role, cause):
    with pytest.raises(ApiError, match=cause) as caught:
        prompt_of(tmp_path, template, role)
    assert caught.value.status == 400
