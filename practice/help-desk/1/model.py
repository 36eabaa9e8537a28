"""Takes 0.3 s for a request, and answers with a serial number. The exercise is in the config."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    served = 0

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        time.sleep(0.3)
        self.served += 1
        ticket = pb_utils.Tensor("TICKET", np.array([[self.served]], dtype=np.int64))
        return [pb_utils.InferenceResponse([ticket]) for _ in requests]
