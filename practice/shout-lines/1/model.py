"""Upper-cases a document, by sending each of its lines to another model."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.callee = config["parameters"]["callee"]["string_value"]

    async def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            lines = rows[0].split(b"\n")
            shouted = [await self.shout(line) for line in lines]
            loud = np.array([b"\n".join(shouted)], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("LOUD_TEXT", loud)]))
        return responses

    async def shout(self, text: bytes) -> bytes:
        tensor = pb_utils.Tensor("INPUT_TEXT", np.array([[text]], dtype=object))
        request = pb_utils.InferenceRequest(
            model_name=self.callee, inputs=[tensor], requested_output_names=["LOUD_TEXT"]
        )
        response = await request.async_exec()
        if response.has_error():
            return text
        return bytes(pb_utils.get_output_tensor_by_name(response, "LOUD_TEXT").as_numpy()[0, 0])
