"""Says whether a request had to wait for the model to get ready."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.ready = False

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for _ in requests:
            state = np.array(["warm" if self.ready else "cold"], dtype=object)
            if not self.ready:
                self.get_ready()
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("STATE", state)]))
        return responses

    def get_ready(self) -> None:
        time.sleep(0.5)  # stands for what real models put off: reading weights, compiling kernels
        self.ready = True
