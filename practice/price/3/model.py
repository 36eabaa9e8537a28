"""The price of translating a text: meant to give a discount, but gives money away."""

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
            price = len(rows[0].decode("utf-8", errors="replace")) - 100
            cents = np.array([price], dtype=np.int32)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("CENTS", cents)]))
        return responses
