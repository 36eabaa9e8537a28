"""Streams the running total of some numbers: "1 2 3" gives 1, then 3, then 6."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils

FINAL = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL


class TritonPythonModel:
    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            words = pb_utils.get_input_tensor_by_name(request, "NUMBERS").as_numpy()[0].split()
            total = 0.0
            try:
                for word in words:
                    total += float(word)
                    tensor = pb_utils.Tensor("TOTAL", np.array([total]))
                    sender.send(pb_utils.InferenceResponse([tensor]))
                sender.send(flags=FINAL)
            except ValueError as problem:
                pb_utils.Logger.log_warn(f"Not a number: {problem}")
