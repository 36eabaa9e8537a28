"""Upper-cases text, and refuses text that is upper case already."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        time.sleep(0.1)  # for each execution, however many rows it has
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            if any(row.isupper() for row in rows.flat):
                code = pb_utils.TritonError.INVALID_ARG
                error = pb_utils.TritonError("INPUT_TEXT is loud enough already", code)
                responses.append(pb_utils.InferenceResponse(error=error))
                continue
            loud = np.array([row.upper() for row in rows.flat], dtype=object).reshape(rows.shape)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("LOUD_TEXT", loud)]))
        return responses
