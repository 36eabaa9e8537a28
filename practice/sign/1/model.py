"""Adds a signature, from the config, to each text."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.signature = config["parameters"]["signature"]["string_value"].encode("utf-8")

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            texts = [row + b", signed " + self.signature for row in rows.flat]
            signed = np.array(texts, dtype=object).reshape(rows.shape)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("SIGNED_TEXT", signed)]))
        return responses
