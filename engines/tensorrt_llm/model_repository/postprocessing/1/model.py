"""Turns tokens into text. It sees one response at a time, and remembers nothing."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils

from tritonlab.engines.tensorrt_llm.streams import refusal
from tritonlab.engines.tensorrt_llm.text import Text, find_weights


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.text = Text(find_weights(parameters["weights"]["string_value"]))

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        return [self.answer(request) for request in requests]

    def answer(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        ids = pb_utils.get_input_tensor_by_name(request, "TOKENS_BATCH").as_numpy()
        lengths = pb_utils.get_input_tensor_by_name(request, "SEQUENCE_LENGTH").as_numpy()
        if ids.shape[:2] != lengths.shape or (lengths < 0).any():
            return refusal("SEQUENCE_LENGTH must have a length for each beam of TOKENS_BATCH")
        beams = [ids[place][:length].tolist() for place, length in np.ndenumerate(lengths)]
        if any(token < 0 for beam in beams for token in beam):
            return refusal("TOKENS_BATCH holds a negative token")
        # One text for each beam, with no axis for the rows: upstream's clients expect that.
        texts = np.array([self.text.decode(beam).encode() for beam in beams], dtype=object)
        return pb_utils.InferenceResponse([pb_utils.Tensor("OUTPUT", texts)])
