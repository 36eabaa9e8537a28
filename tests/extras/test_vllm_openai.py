"""The same model through `./lab openai`."""

import openai
import pytest

from tritonlab.gateway.process import Gateway

pytestmark = pytest.mark.extras


def test_the_openai_client_talks_to_vllm(model, model_files, model_json):
    with (
        Gateway(model, str(model_files)) as gateway,
        openai.OpenAI(base_url=gateway.url, api_key="any", max_retries=0, timeout=300) as client,
    ):

        def chat(question="What is the capital of France?", **options):
            messages = [{"role": "user", "content": question}]
            return client.chat.completions.create(
                model=model.name, messages=messages, temperature=0, **options
            )

        whole = chat()
        (choice,) = whole.choices
        assert "Paris" in choice.message.content
        assert choice.finish_reason == "stop"

        *chunks, last = chat(stream=True, stream_options={"include_usage": True})
        pieces = [chunk.choices[0] for chunk in chunks]
        assert "".join(piece.delta.content or "" for piece in pieces) == choice.message.content
        assert [piece.finish_reason for piece in pieces if piece.finish_reason] == ["stop"]
        assert last.usage == whole.usage

        cut = chat(max_completion_tokens=3)
        assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 3)

        # Within the tokenizer's limit, so it is vLLM that refuses.
        with pytest.raises(openai.BadRequestError) as refused:
            chat(" word" * model_json["max_model_len"])
        assert refused.value.code == "context_length_exceeded"
