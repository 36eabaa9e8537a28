"""Counts the words in each row."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        time.sleep(0.1)  # stands for a cost that each execution pays once, however many rows it has
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            counts = np.array([len(row.split()) for row in rows.flat], dtype=np.int32)
            words = pb_utils.Tensor("WORDS", counts.reshape(rows.shape))
            responses.append(pb_utils.InferenceResponse([words]))
        return responses
