"""Spells out emoji, with a package that the server's own Python does not have."""

from __future__ import annotations

import emoji
import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            text = emoji.demojize(rows[0].decode("utf-8"), delimiters=("", ""))
            output = pb_utils.Tensor("PLAIN_TEXT", np.array([text], dtype=object))
            responses.append(pb_utils.InferenceResponse([output]))
        return responses
