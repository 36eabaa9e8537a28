"""Says whether a request had to wait for the model to get ready."""

from __future__ import annotations

import functools
import time

import numpy as np
import triton_python_backend_utils as pb_utils


@functools.cache  # only the first call does the work
def get_ready() -> None:
    time.sleep(0.5)  # stands for what real models put off: reading weights, compiling kernels


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        pass

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for _ in requests:
            called_before = get_ready.cache_info().currsize > 0
            get_ready()
            state = np.array(["warm" if called_before else "cold"], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("STATE", state)]))
        return responses
