"""Streams a text back, as a language model would whose every token is two bytes."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            raw = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()[0]
            tokens = [raw[start : start + 2] for start in range(0, len(raw), 2)]
            for token in tokens:
                piece = token.decode("utf-8", errors="replace")
                tensor = pb_utils.Tensor("PIECE", np.array([piece.encode()], dtype=object))
                sender.send(pb_utils.InferenceResponse([tensor]))
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
