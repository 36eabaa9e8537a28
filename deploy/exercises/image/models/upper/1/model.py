"""Puts a text in capitals."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        (request,) = requests  # with no batcher, they come one at a time
        (text,) = pb_utils.get_input_tensor_by_name(request, "TEXT").as_numpy()
        upper = np.array([text.decode(errors="replace").upper()], dtype=object)
        return [pb_utils.InferenceResponse([pb_utils.Tensor("UPPER", upper)])]
