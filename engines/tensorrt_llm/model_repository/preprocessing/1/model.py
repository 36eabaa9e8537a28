"""Turns prompts and word lists into tokens."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils

from tritonlab.engines.tensorrt_llm.jobs import unsupported
from tritonlab.engines.tensorrt_llm.streams import refusal
from tritonlab.engines.tensorrt_llm.text import Text, find_weights

MAX_BYTES = 100_000
# Errors use the names that callers of `ensemble` know.
NAMES = {
    "QUERY": "text_input",
    "STOP_WORDS_DICT": "stop_words",
    "BAD_WORDS_DICT": "bad_words",
    "DECODER_QUERY": "decoder_text_input",
}
SUPPORTED = ("QUERY", "REQUEST_OUTPUT_LEN", "STOP_WORDS_DICT", "BAD_WORDS_DICT", "END_ID", "PAD_ID")


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.text = Text(find_weights(parameters["weights"]["string_value"]))

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            try:
                outputs = self.tokenize({t.name(): t.as_numpy() for t in request.inputs()})
                tensors = [pb_utils.Tensor(n, np.array(v, np.int32)) for n, v in outputs.items()]
                responses.append(pb_utils.InferenceResponse(tensors))
            except ValueError as problem:
                responses.append(refusal(problem))
        return responses

    def tokenize(self, inputs: dict[str, Any]) -> dict[str, Any]:
        for name in inputs:
            if name not in SUPPORTED:
                raise ValueError(unsupported(NAMES.get(name, name.lower())))
        prompts = [self.text.encode(text) for (text,) in read_texts(inputs, "QUERY")]
        end_ids = [[self.text.end_id]] * len(prompts)
        return {
            "INPUT_ID": padded(prompts, self.text.end_id),
            "REQUEST_INPUT_LEN": [[len(prompt)] for prompt in prompts],
            "REQUEST_OUTPUT_LEN": inputs["REQUEST_OUTPUT_LEN"],
            "STOP_WORDS_IDS": self.word_list(inputs, "STOP_WORDS_DICT"),
            "BAD_WORDS_IDS": self.word_list(inputs, "BAD_WORDS_DICT"),
            "OUT_END_ID": inputs.get("END_ID", end_ids),
            "OUT_PAD_ID": inputs.get("PAD_ID", end_ids),
        }

    def word_list(self, inputs: dict[str, Any], name: str) -> Any:
        """For each row: the tokens of all its words, and the place where each word ends."""
        lines = []
        for texts in read_texts(inputs, name):
            words = [self.text.encode(text, special=False) for text in texts if text]
            lines += [[t for word in words for t in word], list(accumulate(map(len, words)))]
        return np.reshape(padded(lines, -1), (len(lines) // 2, 2, -1))


def read_texts(inputs: dict[str, Any], name: str) -> list[list[str]]:
    rows = inputs[name].tolist() if name in inputs else [[] for _ in inputs["QUERY"]]
    if any(sum(map(len, row)) > MAX_BYTES for row in rows):
        raise ValueError(f"{NAMES[name]} is over {MAX_BYTES:,} bytes; send less")
    try:
        return [[raw.decode("utf-8") for raw in row] for row in rows]
    except UnicodeDecodeError:
        raise ValueError(f"{NAMES[name]} is not valid UTF-8") from None


def padded(rows: list[list[int]], filling: int) -> list[list[int]]:
    width = max(1, *map(len, rows))
    return [row + [filling] * (width - len(row)) for row in rows]
