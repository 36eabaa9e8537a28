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
            loud = np.array([[row.upper()] for (row,) in rows], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("RESULT", loud)]))
        return responses
