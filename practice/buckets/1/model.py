"""Adds up the squares of 1 to 64 numbers under torch.compile, and counts the graphs compiled."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as pb_utils


def pad(values: list[float]) -> list[float]:
    """What this returns goes into the compiled function."""
    return values


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.graphs = 0
        self.total = torch.compile(lambda x: (x * x).sum(), backend=self.count, dynamic=False)

    def count(self, graph: Any, example_inputs: Any) -> Any:
        self.graphs += 1
        return graph.forward

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            values = pad(pb_utils.get_input_tensor_by_name(request, "VALUES").as_numpy().tolist())
            total = float(self.total(torch.tensor(values)))
            outputs = [
                pb_utils.Tensor("TOTAL", np.array([total], dtype=np.float32)),
                pb_utils.Tensor("WIDTH", np.array([len(values)], dtype=np.int32)),
                pb_utils.Tensor("GRAPHS", np.array([self.graphs], dtype=np.int32)),
            ]
            responses.append(pb_utils.InferenceResponse(outputs))
        return responses
