"""Passes a text to another model, and returns that model's answer."""

from __future__ import annotations

import json

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.callee = config["parameters"]["callee"]["string_value"]

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            inner = pb_utils.InferenceRequest(
                model_name=self.callee,
                inputs=[pb_utils.Tensor("INPUT_TEXT", rows.reshape(1, 1))],
                requested_output_names=["LOUD_TEXT"],
            )
            answer = inner.exec()
            loud = pb_utils.get_output_tensor_by_name(answer, "LOUD_TEXT").as_numpy().reshape(1)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("LOUD_TEXT", loud)]))
        return responses
