"""The two kinds of request. What cannot be honoured is refused by name, never ignored."""

import codecs
import secrets
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import from_json

from tritonlab.gateway.errors import ApiError

MAX_BODY_BYTES, MAX_MESSAGES, MAX_STOP_CHARACTERS = 1_000_000, 1000, 256
# Labels for OpenAI's own records. They never change an answer.
_LABELS = ("user", "metadata", "safety_identifier", "prompt_cache_key")
# Many clients send these unasked, with a value that means "off".
_ONLY_AS: dict[str, list[Any]] = {
    **{name: [1] for name in ("n", "best_of")},
    **{name: [False] for name in ("logprobs", "echo", "store", "include_obfuscation")},
    **{name: [[]] for name in ("tools", "tool_calls", "annotations")},
    "logit_bias": [{}],
    "tool_choice": ["none"],
    "response_format": [{"type": "text"}],
    "modalities": [["text"]],
    "service_tier": ["auto", "default"],
}


class Strict(BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    @model_validator(mode="before")
    @classmethod
    def drop_what_is_off(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if not _is_off(name, value)}


def _is_off(name: str, value: Any) -> bool:
    # By type too: in Python 0 equals False, but `logprobs: 0` asks for something.
    off = any(type(value) is type(each) and value == each for each in _ONLY_AS.get(name, []))
    return off or value is None or name in _LABELS


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_parts(value: Any) -> Any:
    return [{"type": "text", "text": value}] if isinstance(value, str) else value


Stop = Annotated[str, Field(min_length=1, max_length=MAX_STOP_CHARACTERS)]


class StreamOptions(Strict):
    include_usage: bool = False


class Request(Strict):
    prompt_field: ClassVar[str]

    model: str
    max_tokens: int | None = Field(default=None, ge=1)
    temperature: float = Field(default=1, ge=0, le=2)
    top_p: float = Field(default=1, ge=0, le=1)
    # Without a new seed, TensorRT-LLM would give every caller the same "random" answer.
    seed: int = Field(default_factory=lambda: secrets.randbits(63), ge=-(2**63), lt=2**63)
    presence_penalty: float = Field(default=0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0, ge=-2, le=2)
    stop: Annotated[list[Stop], Field(max_length=4), BeforeValidator(_as_list)] = []
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    ignore_eos: bool = False  # not OpenAI's: load tests use it to get answers of one length

    @property
    def greedy(self) -> bool:
        return min(self.temperature, self.top_p) < 1e-5

    @property
    def token_limit(self) -> int | None:
        return self.max_tokens


class TextPart(Strict):
    type: Literal["text"]
    text: str


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[TextPart], BeforeValidator(_as_parts)]


class ChatRequest(Request):
    prompt_field = "messages"

    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_completion_tokens: int | None = Field(default=None, ge=1)

    @property
    def token_limit(self) -> int | None:
        return min(filter(None, [self.max_tokens, self.max_completion_tokens]), default=None)


class CompletionRequest(Request):
    prompt_field = "prompt"

    prompt: Annotated[
        list[Annotated[str, Field(min_length=1)]],
        Field(min_length=1, max_length=1),
        BeforeValidator(_as_list),
    ]
    max_tokens: int = Field(default=16, ge=1)


Kind = TypeVar("Kind", bound=Request)


def read_request(kind: type[Kind], body: bytes) -> Kind:
    try:
        given = from_json(body.removeprefix(codecs.BOM_UTF8))
    except ValueError as problem:
        message = f"The body is not valid JSON in UTF-8: {problem}."
        raise ApiError(400, message, "invalid_json") from None
    if not isinstance(given, dict):
        raise ApiError(400, "The body must be a JSON object.", "invalid_json")
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        # What is not supported comes first: it is often why something else is missing.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explain(first["type"], first["loc"], first["msg"]) from None


def _explain(kind: str, place: tuple[int | str, ...], reason: str) -> ApiError:
    param = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:100]}" for p in place)[1:]
    if kind == "extra_forbidden":
        message = f"'{param}' is not supported here. Leave it out."
        return ApiError(400, message, "unsupported_parameter", param)
    if kind == "missing":
        return ApiError(400, f"'{param}' is missing. Add it.", "missing_required_parameter", param)
    return ApiError(400, f"Invalid '{param}': {reason}.", "invalid_value", param)
