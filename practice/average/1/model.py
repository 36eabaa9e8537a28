"""Averages each row of numbers, a whole batch at a time."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        arrays = [pb_utils.get_input_tensor_by_name(r, "NUMBERS").as_numpy() for r in requests]

        batch = np.concatenate(arrays)
        averages = batch.mean(axis=1, keepdims=True)

        ends = np.cumsum([len(array) for array in arrays])
        return [
            pb_utils.InferenceResponse([pb_utils.Tensor("AVERAGE", own.astype(np.float32))])
            for own in np.split(averages, ends[:-1])
        ]
