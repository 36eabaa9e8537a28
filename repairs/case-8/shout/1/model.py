"""Upper-cases text."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "TEXT").as_numpy()
            texts = [row.decode("utf-8") for (row,) in rows]
            loud = np.array([[text.upper().encode()] for text in texts], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("RESULT", loud)]))
        return responses
