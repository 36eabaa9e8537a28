"""Check a request, and turn each of its rows into the tokens of T5's prompt."""

from __future__ import annotations

import json

import triton_python_backend_utils as pb_utils
from tokenizers import Tokenizer

NAMES = {"deu": "German", "eng": "English", "fra": "French", "ron": "Romanian", "spa": "Spanish"}
MAX_TEXT_BYTES = 100_000  # checked first, because counting the tokens of a huge text is slow


class Reader:
    def __init__(self, tokenizer: Tokenizer, settings: dict[str, str]) -> None:
        self.tokenizer = tokenizer
        self.tokenizer.no_truncation()
        self.max_input_tokens = int(settings["max_input_tokens"])
        self.sources = settings["source_languages"].split()
        self.targets = settings["target_languages"].split()

    def read(self, request: pb_utils.InferenceRequest) -> list[list[int]]:
        check_parameters(request)
        columns = [read_texts(request, name) for name in ("INPUT_TEXT", "SRC_LANG", "TGT_LANG")]
        return [self.tokenize(*row) for row in zip(*columns, strict=True)]

    def tokenize(self, text: str, source: str, target: str) -> list[int]:
        if not text.strip():
            return []
        source = language_name("SRC_LANG", source, self.sources)
        target = language_name("TGT_LANG", target, self.targets)
        tokens: list[int] = self.tokenizer.encode(f"translate {source} to {target}: {text}").ids
        if len(tokens) > self.max_input_tokens:
            raise ValueError(
                f"INPUT_TEXT makes {len(tokens)} tokens; the limit is {self.max_input_tokens}. "
                "Send one sentence at a time."
            )
        return tokens


def language_name(name: str, code: str, supported: list[str]) -> str:
    if code.lower() not in supported:
        raise ValueError(f"{name} {code[:20]!r} is not supported; use {', '.join(supported)}")
    return NAMES[code.lower()]


def check_parameters(request: pb_utils.InferenceRequest) -> None:
    """The languages come from the tensors. Refuse a request parameter that asks for another."""
    for key, value in read_parameters(request).items():
        name = key.upper()
        if name not in ("SRC_LANG", "TGT_LANG") or value == "":
            continue
        if not isinstance(value, str):
            raise ValueError(f"{name} must be text, but the parameter {key} is {json.dumps(value)}")
        for code in read_texts(request, name):
            if code.lower() != value.lower():
                raise ValueError(
                    f"{name} is {code[:20]!r}, but the parameter {key} is {value[:20]!r}. "
                    "Leave the parameter out."
                )


def read_parameters(request: pb_utils.InferenceRequest) -> dict[str, object]:
    try:
        return dict(json.loads(request.parameters()))
    except UnicodeDecodeError as problem:  # the bad bytes may be in one that we do not use
        return dict(json.loads(problem.object.decode(errors="replace")))


def read_texts(request: pb_utils.InferenceRequest, name: str) -> list[str]:
    rows = pb_utils.get_input_tensor_by_name(request, name).as_numpy()
    if any(len(row) > MAX_TEXT_BYTES for row in rows.flat):
        raise ValueError(f"{name} is too long; the limit is {MAX_TEXT_BYTES} bytes")
    try:
        return [row.decode("utf-8") for row in rows.flat]
    except UnicodeDecodeError as problem:
        raise ValueError(f"{name} is not valid UTF-8 at byte {problem.start}") from None
