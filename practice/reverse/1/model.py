"""Writes each text backwards, a whole batch at a time."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        batch: list[str] = []
        sizes = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            batch += [row.decode("utf-8", errors="replace") for row in rows.flat]
            sizes.append(len(rows))

        answers = np.array([[text[::-1]] for text in batch], dtype=object)

        responses = []
        for start, size in enumerate(sizes):
            own = pb_utils.Tensor("REVERSED_TEXT", answers[start : start + size])
            responses.append(pb_utils.InferenceResponse([own]))
        return responses
