"""Runs any T5 prompt, with generation settings that each request chooses for itself."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import compiling
import numpy as np
import params
import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, T5ForConditionalGeneration

MAX_TEXT_BYTES = 100_000  # checked first, because counting the tokens of a huge text is slow


@dataclass
class Row:
    tokens: list[int]
    settings: params.Settings
    output: str = json.dumps({"text": "", "tokens": 0, "finished": True})  # for an empty text


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.max_input_tokens = int(settings["max_input_tokens"])
        self.shapes = compiling.read_shapes(settings["shapes"])
        if self.shapes:
            compiling.prepare_compiler()

        self.on_gpu = args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if self.on_gpu else "cpu"
        folder = find_weights(settings["weights"])
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = T5ForConditionalGeneration.from_pretrained(folder).to(self.device)
        self.warm_up()

    def warm_up(self) -> None:
        """Run each shape, so that no caller waits for the compiler."""
        few_steps = {"min_new_tokens": 4, "max_new_tokens": 4, "num_beams": 1}
        for rows, tokens in self.shapes or [(1, 8)]:
            self.generate([[self.tokenizer.unk_token_id] * tokens] * rows, few_steps)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        read: list[list[Row] | ValueError] = []
        groups: dict[str, list[Row]] = defaultdict(list)
        for request in requests:
            try:
                rows = self.read(request)
            except ValueError as problem:
                read.append(problem)
                continue
            read.append(rows)
            for row in rows:
                if row.tokens:
                    groups[json.dumps(row.settings)].append(row)

        # One model call has one set of settings, so only rows that agree can share it.
        for group in groups.values():
            outputs = self.generate([row.tokens for row in group], group[0].settings)
            for row, tokens in zip(group, outputs, strict=True):
                row.output = self.describe(tokens)
        return [answer(rows) if isinstance(rows, list) else refuse(rows) for rows in read]

    def generate(self, rows: list[list[int]], settings: dict[str, Any]) -> list[list[int]]:
        # Beams multiply the rows. They, and rows that fit no bucket, run uncompiled.
        shape = compiling.bucket(self.shapes, rows) if settings["num_beams"] == 1 else None
        height, width = shape or (len(rows), max(map(len, rows)))
        filled = {"input_ids": rows + [rows[0]] * (height - len(rows))}
        inputs = self.tokenizer.pad(filled, "max_length", width, return_tensors="pt")
        options = compiling.options(self.on_gpu) if shape else {}
        outputs = self.model.generate(**inputs.to(self.device), **settings, **options)
        return list(outputs[: len(rows), 1:].tolist())  # without the filling and the start token

    def describe(self, tokens: list[int]) -> str:
        finished = self.tokenizer.eos_token_id in tokens
        count = tokens.index(self.tokenizer.eos_token_id) if finished else len(tokens)
        text = self.tokenizer.decode(tokens[:count], skip_special_tokens=True)
        return json.dumps({"text": text, "tokens": count, "finished": finished}, ensure_ascii=False)

    def read(self, request: pb_utils.InferenceRequest) -> list[Row]:
        texts = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy().ravel()
        given = pb_utils.get_input_tensor_by_name(request, "INPUT_PARAMS_JSON")
        raws = [b""] * len(texts) if given is None else given.as_numpy().ravel()
        return [
            Row(self.tokenize(text), params.read_settings(raw))
            for text, raw in zip(texts, raws, strict=True)
        ]

    def tokenize(self, raw: bytes) -> list[int]:
        if len(raw) > MAX_TEXT_BYTES:
            raise ValueError(f"INPUT_TEXT is too long; the limit is {MAX_TEXT_BYTES} bytes")
        try:
            text = raw.decode("utf-8")
        except UnicodeDecodeError as problem:
            raise ValueError(f"INPUT_TEXT is not valid UTF-8 at byte {problem.start}") from None
        tokens: list[int] = self.tokenizer(text).input_ids if text.strip() else []
        if len(tokens) > self.max_input_tokens:
            raise ValueError(
                f"INPUT_TEXT makes {len(tokens)} tokens; the limit is {self.max_input_tokens}"
            )
        return tokens


def answer(rows: list[Row]) -> pb_utils.InferenceResponse:
    output = np.array([[row.output] for row in rows], dtype=object)
    return pb_utils.InferenceResponse([pb_utils.Tensor("JSON_OUTPUT", output)])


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
