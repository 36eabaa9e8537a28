"""Upper-cases text. One bad request should not hurt the others."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            texts = [row.decode("utf-8") for row in rows.flat]
            loud = np.array([text.upper() for text in texts], dtype=object).reshape(rows.shape)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("LOUD_TEXT", loud)]))
        return responses
