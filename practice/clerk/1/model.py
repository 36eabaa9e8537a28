"""Serves one request in 100 ms, or in a second if it says "slow". Answers with a serial number."""

from __future__ import annotations

import time

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.served = 0
        # Keep the family in `self` too: a metric stops working once its family is gone.
        self.family = pb_utils.MetricFamily(
            name="clerk_bytes_total",
            description="Bytes of text received",
            kind=pb_utils.MetricFamily.COUNTER,
        )
        self.received = self.family.Metric(labels={"model": args["model_name"]})

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        (request,) = requests  # max_batch_size is 1
        text = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()[0, 0]
        self.received.increment(len(text))
        time.sleep(1 if text == b"slow" else 0.1)
        self.served += 1
        ticket = pb_utils.Tensor("TICKET", np.array([[self.served]], dtype=np.int64))
        return [pb_utils.InferenceResponse([ticket])]
