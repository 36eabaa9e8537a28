"""Streams COUNT ticks. Each says how many the model has made since it was loaded, for anyone."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.ticks = 0

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            count = pb_utils.get_input_tensor_by_name(request, "COUNT").as_numpy()[0]
            for _ in range(count):
                time.sleep(0.03)  # stands for a forward pass
                self.ticks += 1
                tensor = pb_utils.Tensor("TICKS_SO_FAR", np.array([self.ticks], dtype=np.int64))
                sender.send(pb_utils.InferenceResponse([tensor]))
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
