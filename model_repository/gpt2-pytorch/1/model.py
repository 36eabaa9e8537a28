"""Continues prompts greedily with GPT-2, a batch in one call of transformers' generate()."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass

import numpy as np
import torch
import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download
from transformers import GPT2LMHeadModel


@dataclass
class Row:
    prompt: list[int]
    new_tokens: int
    end_id: int
    output: list[int]  # as wide as the answer, and full of end_id until the row has run


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        weights = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
        on_gpu = args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"
        dtype = torch.float16 if on_gpu else torch.float32  # as the engine that it is compared with
        model = GPT2LMHeadModel.from_pretrained(find_weights(weights), dtype=dtype)
        self.model = model.to(self.device)
        self.generate([Row([0], 2, model.config.eos_token_id, [])])  # warm up

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        read: list[list[Row] | ValueError] = []
        groups: dict[tuple[int, int], list[Row]] = {}
        for request in requests:
            try:
                rows = self.read(request)
            except ValueError as problem:
                read.append(problem)
                continue
            read.append(rows)
            for row in rows:
                groups.setdefault((row.new_tokens, row.end_id), []).append(row)
        for group in groups.values():
            self.generate(group)
        return [answer(rows) if isinstance(rows, list) else refuse(rows) for rows in read]

    def read(self, request: pb_utils.InferenceRequest) -> list[Row]:
        sent = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        config, (count, width) = self.model.config, sent["input_ids"].shape
        sent.setdefault("end_id", np.full((count, 1), config.eos_token_id))
        bounds = {
            "input_lengths": (1, width),
            "input_ids": (0, config.vocab_size - 1),
            "request_output_len": (1, config.n_positions - width),
            "end_id": (0, config.vocab_size - 1),
        }
        for name, (low, high) in bounds.items():
            if sent[name].min() < low or sent[name].max() > high:
                raise ValueError(
                    f"{name} must be from {low} to {high}, with input_ids {width} wide"
                )
        total = width + int(sent["request_output_len"].max())
        columns = (sent[name].tolist() for name in bounds)
        return [
            Row(ids[:length], new_tokens, end_id, [end_id] * total)
            for [length], ids, [new_tokens], [end_id] in zip(*columns, strict=True)
        ]

    def generate(self, rows: list[Row]) -> None:
        width = max(len(row.prompt) for row in rows)
        # transformers wants the padding on the left, and a mask that hides it.
        ids = [[0] * (width - len(row.prompt)) + row.prompt for row in rows]
        mask = [[0] * (width - len(row.prompt)) + [1] * len(row.prompt) for row in rows]
        outputs = self.model.generate(
            torch.tensor(ids, device=self.device),
            attention_mask=torch.tensor(mask, device=self.device),
            max_new_tokens=rows[0].new_tokens,
            eos_token_id=rows[0].end_id,
            pad_token_id=rows[0].end_id,
            do_sample=False,
        )
        for row, new in zip(rows, outputs[:, width:].tolist(), strict=True):
            row.output[: len(row.prompt) + len(new)] = row.prompt + new


def answer(rows: list[Row]) -> pb_utils.InferenceResponse:
    output = np.array([[row.output] for row in rows], dtype=np.uint32)
    return pb_utils.InferenceResponse([pb_utils.Tensor("output_ids", output)])


def refuse(problem: ValueError) -> pb_utils.InferenceResponse:
    error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
    return pb_utils.InferenceResponse(error=error)


def find_weights(weights: str) -> str:
    folder = os.path.expandvars(weights)
    if folder.startswith(("/", ".", "$")):
        return folder
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "*.model", "*.safetensors"]
    return str(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))
