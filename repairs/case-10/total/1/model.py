"""Adds up each row of numbers."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "NUMBERS").as_numpy()
            totals = rows.sum(axis=1, keepdims=True, dtype=np.int64)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("RESULT", totals)]))
        return responses
