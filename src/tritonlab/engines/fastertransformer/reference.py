"""The CPU reference runtime: FT's checkpoint, parameters and tensors, on the Python backend.

It is real inference on the converted files, by PyTorch. It says nothing of FT's speed.

The example clients in the FT backend's tools/ work with it once their model name is t5 or gpt,
unless they stream or call its preprocessing models. identity_test.py needs `bool` for `np.bool`.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils

from tritonlab import LabError
from tritonlab.engines.fastertransformer import generation, loading
from tritonlab.engines.fastertransformer.generation import Beam
from tritonlab.engines.fastertransformer.rows import Row, read_rows
from tritonlab_tools.engines.fastertransformer.layout import MAX_RANKS

_SUPPORTED = {
    "data_type": ["fp32"],
    "model_type": ["T5", "GPT"],
    "tensor_para_size": [str(ranks) for ranks in range(1, MAX_RANKS + 1)],
    "pipeline_para_size": ["1"],
    "int8_mode": ["0"],
}
_DEFAULTS = {"model_type": "GPT", "int8_mode": "0"}


class ReferenceModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        settings = _DEFAULTS | {key: value["string_value"] for key, value in parameters.items()}
        try:
            _require_supported(settings)
            folder = Path(os.path.expandvars(settings["model_checkpoint_path"]))
            tp = int(settings["tensor_para_size"])
            self.model = loading.load(folder, settings["model_type"], tp)
        except LabError as error:
            raise pb_utils.TritonModelException(str(error)) from None
        self.is_t5 = settings["model_type"] == "T5"
        one = np.ones((1, 1), np.uint32)
        names = ("sequence_length", "max_output_len", "input_lengths", "request_output_len")
        warm_up = read_rows(dict.fromkeys(("input_ids", *names), one), self.model.config)
        generation.generate(self.model, warm_up)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        sent = [{tensor.name(): tensor.as_numpy() for tensor in r.inputs()} for r in requests]
        read = [self.read(tensors) for tensors in sent]
        batch = [row for rows in read if isinstance(rows, list) for row in rows]
        results = iter(generation.generate(self.model, batch))
        return [
            self.answer(tensors, rows, [next(results) for _ in rows])
            if isinstance(rows, list)
            else pb_utils.InferenceResponse(error=rows)
            for tensors, rows in zip(sent, read, strict=True)
        ]

    def read(self, tensors: dict[str, Any]) -> list[Row] | pb_utils.TritonError:
        try:
            return read_rows(tensors, self.model.config)
        except ValueError as problem:
            return pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)

    def answer(
        self, tensors: dict[str, Any], rows: list[Row], results: list[list[Beam]]
    ) -> pb_utils.InferenceResponse:
        # A GPT's answer starts with its prompt. A T5's does not.
        width = 0 if self.is_t5 else tensors["input_ids"].shape[1]
        steps, shape = max(row.max_new_tokens for row in rows), (len(rows), rows[0].beam_width)
        whole = np.int32 if self.is_t5 else np.uint32
        ids, lengths = np.zeros((*shape, width + steps), whole), np.zeros(shape, whole)
        log_probs, totals = np.zeros((*shape, steps), np.float32), np.zeros(shape, np.float32)
        for i, (row, beams) in enumerate(zip(rows, results, strict=True)):
            ids[i] = row.end_id
            for j, beam in enumerate(beams):
                tokens = beam.tokens if self.is_t5 else row.prompt + beam.tokens
                ids[i, j, : len(tokens)] = tokens
                lengths[i, j] = width + len(beam.tokens)  # FT counts the prompt's padding too
                log_probs[i, j, : len(beam.tokens)] = beam.log_probs
                totals[i, j] = beam.cum_log_prob

        outputs: dict[str, Any] = {"output_ids": ids, "sequence_length": lengths}
        if not self.is_t5:
            prompts = [[len(row.prompt)] * row.beam_width for row in rows]
            outputs["response_input_lengths"] = np.array(prompts, np.int32)
        if np.any(tensors.get("is_return_log_probs", False)):
            outputs |= {"cum_log_probs": totals, "output_log_probs": log_probs}
        return pb_utils.InferenceResponse([pb_utils.Tensor(*each) for each in outputs.items()])


def _require_supported(settings: dict[str, str]) -> None:
    for key in [*_SUPPORTED, "model_checkpoint_path"]:
        if key not in settings:
            raise LabError(f"The config lacks the parameter {key}. Add it to `parameters`.")
    for key, allowed in _SUPPORTED.items():
        if settings[key] not in allowed:
            choices = f"1 to {MAX_RANKS}" if key == "tensor_para_size" else " or ".join(allowed)
            raise LabError(
                f"{key} is {settings[key][:40]!r}, which the CPU reference runtime does not "
                f"support. Set it to {choices}."
            )
