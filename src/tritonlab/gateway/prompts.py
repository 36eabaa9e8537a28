"""From a request to the text that the model reads."""

from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from tritonlab import LabError, weights
from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.schema import ChatRequest, CompletionRequest, Message

MAX_CONTEXT = 2**30  # a tokenizer that knows no limit states an enormous one


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: int
    room: int  # for the answer, in tokens


class Prompts:
    def __init__(self, tokenizer: str, context: int | None) -> None:
        self._tokenizer = _load_tokenizer(tokenizer)
        self._context = min(context or self._tokenizer.model_max_length, MAX_CONTEXT)
        added = self._tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        adds_bos = self._tokenizer.encode("")[:1] == [self._tokenizer.bos_token_id]
        self._added_start = self._tokenizer.bos_token if adds_bos else ""

    def make(self, request: ChatRequest | CompletionRequest) -> Prompt:
        text = self._chat(request) if isinstance(request, ChatRequest) else request.prompt[0]
        tokens = len(self._tokenizer.encode(text, verbose=False))
        if tokens + (wanted := request.token_limit or 1) > self._context:
            message = (
                f"This model's maximum context length is {self._context:,} tokens. The prompt has "
                f"{tokens:,}, and the answer needs room for {wanted:,}. Send less, or ask for less."
            )
            raise ApiError(400, message, "context_length_exceeded", request.prompt_field)
        return Prompt(text, tokens, self._context - tokens)

    def _chat(self, request: ChatRequest) -> str:
        if not self._tokenizer.chat_template:
            message = "This model's tokenizer has no chat template. Use /v1/completions."
            raise ApiError(400, message, "unsupported_value", "messages")
        turns = [self._turn(number, each) for number, each in enumerate(request.messages)]
        try:
            text: str = self._tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, tokenize=False
            )
        except TemplateError as problem:
            message = f"The model's chat template refuses these messages: {problem}"
            raise ApiError(400, message, "invalid_value", "messages") from None
        return text.removeprefix(self._added_start)  # the engine's tokenizer will add it again

    def _turn(self, number: int, message: Message) -> dict[str, str]:
        content = "".join(part.text for part in message.content)
        # The engine gets one text. In it, a caller's <|im_end|> would end the turn for real.
        if found := next((token for token in self._control_tokens if token in content), None):
            problem = f"The message holds {found}, a control token of this model. Remove it."
            raise ApiError(400, problem, "invalid_value", f"messages[{number}].content")
        role = "system" if message.role == "developer" else message.role
        return {"role": role, "content": content}


def _load_tokenizer(name: str) -> Any:
    from transformers import PreTrainedTokenizerFast  # AutoTokenizer would import PyTorch

    source, revision = weights.tokenizer_source(name)
    try:
        return PreTrainedTokenizerFast.from_pretrained(source, revision=revision)
    except Exception as error:  # each format's reader has errors of its own
        cause = str(error).strip().partition("\n")[0]
        raise LabError(
            f"Cannot load the tokenizer {name}: {cause}\n"
            "Give the model's Hugging Face id, or a folder with its tokenizer.json and "
            "tokenizer_config.json."
        ) from None
