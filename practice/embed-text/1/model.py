"""Turns a text into 384 numbers, with MiniLM. Lessons 20 and 21 ship it."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils
from huggingface_hub import hf_hub_download
from network import MiniLM
from tokenizers import Tokenizer

MAX_TOKENS = 512


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        weights = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
        hub_id, _, revision = weights.partition("@")
        self.network = MiniLM(hf_hub_download(hub_id, "model.safetensors", revision=revision))
        self.tokenizer = Tokenizer.from_file(
            hf_hub_download(hub_id, "tokenizer.json", revision=revision)
        )
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        return [self.respond(request) for request in requests]

    def respond(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
        try:
            tokens = [self.tokenizer.encode(row.decode("utf-8")).ids for row in rows.flat]
            if (longest := max(map(len, tokens))) > MAX_TOKENS:
                raise ValueError(f"it has {longest} tokens; the limit is {MAX_TOKENS}")
        except ValueError as problem:  # a UnicodeDecodeError is one too
            error = pb_utils.TritonError(f"INPUT_TEXT: {problem}", pb_utils.TritonError.INVALID_ARG)
            return pb_utils.InferenceResponse(error=error)
        vectors = np.array([self.network.embed(ids) for ids in tokens], dtype=np.float32)
        return pb_utils.InferenceResponse([pb_utils.Tensor("EMBEDDING", vectors)])
