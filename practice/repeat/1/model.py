"""Repeats a text as often as the request's JSON says."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils


def read_times(raw: bytes) -> int:
    """A ValueError from here becomes that request's INVALID_ARG error."""
    given = json.loads(raw)  # its own errors are ValueErrors
    times: int = given["times"]
    return times


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        return [self.respond(request) for request in requests]

    def respond(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        texts = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
        raws = pb_utils.get_input_tensor_by_name(request, "INPUT_PARAMS_JSON").as_numpy()
        try:
            rows = [[text * read_times(raw)] for [text], [raw] in zip(texts, raws, strict=True)]
        except ValueError as problem:
            error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
            return pb_utils.InferenceResponse(error=error)
        output = pb_utils.Tensor("LONG_TEXT", np.array(rows, dtype=object))
        return pb_utils.InferenceResponse([output])
