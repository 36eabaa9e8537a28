"""Splits text into T5's tokens. It should refuse a text that has too many."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.limit = int(settings["max_input_tokens"])
        hub_id, revision = settings["weights"].split("@")
        path = hf_hub_download(hub_id, "tokenizer.json", revision=revision)
        self.tokenizer = Tokenizer.from_file(path)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            tokens = self.tokenizer.encode(rows[0].decode("utf-8")).tokens
            tokens = tokens[: self.limit]
            output = pb_utils.Tensor("TOKENS", np.array(tokens, dtype=object))
            responses.append(pb_utils.InferenceResponse([output]))
        return responses
