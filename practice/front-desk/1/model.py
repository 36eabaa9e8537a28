"""Passes a text to two other models, one after the other."""

from __future__ import annotations

import json

import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.callees = [parameters[key]["string_value"] for key in ("first", "second")]

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        (request,) = requests  # max_batch_size is 1
        for callee, output in zip(self.callees, ["LOUD_TEXT", "TICKET"], strict=True):
            answer = pb_utils.InferenceRequest(
                model_name=callee,
                inputs=request.inputs(),
                requested_output_names=[output],
                trace=request.trace(),  # makes this call a part of the caller's trace
            ).exec()
            if answer.has_error():
                return [pb_utils.InferenceResponse(error=answer.error())]
        return [pb_utils.InferenceResponse(answer.output_tensors())]
