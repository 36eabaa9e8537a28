"""One request: its settings, and the text that has been written for it."""

import codecs
import json
import random
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

StopString = Annotated[str, Field(min_length=1, max_length=256)]


class Sampling(BaseModel, extra="forbid", allow_inf_nan=False):
    """vLLM's names, and but for `min_tokens` its defaults."""

    max_tokens: int = Field(default=16, ge=1)
    min_tokens: int = Field(default=1, ge=0)  # an instruct model may end a bare prompt at once
    ignore_eos: bool = False
    temperature: float = Field(default=1, ge=0, le=100)
    top_p: float = Field(default=1, gt=0, le=1)
    top_k: int = Field(default=0, ge=-1, lt=2**31)
    seed: int = Field(default_factory=lambda: random.getrandbits(32))
    presence_penalty: float = Field(default=0, ge=-2, le=2)
    frequency_penalty: float = Field(default=0, ge=-2, le=2)
    stop: StopString | Annotated[list[StopString], Field(max_length=16)] = []
    n: Literal[1] = 1


def read_sampling(text: str | bytes) -> Sampling:
    """Raises ValueError, with a message that names the setting."""
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise ValueError('sampling_parameters must be a JSON object, such as {"max_tokens": 50}')
    try:
        return Sampling(**{name: value for name, value in settings.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            known = ", ".join(Sampling.model_fields)
            raise ValueError(f"{first['loc'][0]} is not supported; these are: {known}") from None
        raise ValueError(f"{first['loc'][0]}: {first['msg']}") from None


@dataclass(eq=False)
class Job:
    prompt: list[int]
    sampling: Sampling
    written: int = 0  # tokens, with the end token, as vLLM counts them
    text: str = ""
    finish_reason: str | None = None
    # It keeps the bytes of a character that a token has only begun.
    _decoder: Any = field(default_factory=lambda: codecs.getincrementaldecoder("utf-8")("replace"))

    @property
    def stops(self) -> list[str]:
        stop = self.sampling.stop
        return [stop] if isinstance(stop, str) else stop

    @property
    def may_end(self) -> bool:
        return self.written >= self.sampling.min_tokens

    @property
    def settled_text(self) -> str:
        """Without the last characters, while they could still become a stop string."""
        held = 0 if self.finish_reason else max(map(len, self.stops), default=1) - 1
        return self.text[: max(0, len(self.text) - held)]

    def add(self, piece: bytes, *, is_end: bool, room: int) -> None:
        """Take one more token. `room` is how many tokens its slot has for the answer."""
        self.written += 1
        if is_end and not self.sampling.ignore_eos:
            self.finish_reason = "stop"
        elif self.written >= min(self.sampling.max_tokens, room):
            self.finish_reason = "length"
        self.text += self._decoder.decode(piece, final=bool(self.finish_reason))
        if places := [self.text.index(stop) for stop in self.stops if stop in self.text]:
            self.text, self.finish_reason = self.text[: min(places)], "stop"
