"""Upper-cases text."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        arrays = [pb_utils.get_input_tensor_by_name(r, "TEXT").as_numpy() for r in requests]
        loud = np.array([[row.upper()] for (row,) in np.concatenate(arrays)], dtype=object)
        responses = []
        for start, rows in enumerate(arrays):
            tensor = pb_utils.Tensor("RESULT", loud[start : start + len(rows)])
            responses.append(pb_utils.InferenceResponse([tensor]))
        return responses
