"""Keeps the first five words of a text."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.limit = 5

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            words = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()[0].split()
            short = np.array([b" ".join(words[: self.limit])], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("SHORT_TEXT", short)]))
        return responses
