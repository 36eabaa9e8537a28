"""Says whether an English text is positive or negative, a batch at a time."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download
from transformers import AutoModelForSequenceClassification, AutoTokenizer

GROUP = 8  # rows in one forward pass, of about the same length
MAX_BYTES = 100_000


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        folder, on_gpu = find_weights(args), args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForSequenceClassification.from_pretrained(folder).to(self.device)
        self.classify(self.tokenizer(["Warm up."]).input_ids)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        read = [self.read(request) for request in requests]
        chances = iter(
            self.classify([row for rows in read if isinstance(rows, list) for row in rows])
        )
        return [
            self.answer(np.array([next(chances) for _ in rows]))
            if isinstance(rows, list)
            else pb_utils.InferenceResponse(error=rows)
            for rows in read
        ]

    def read(self, request: pb_utils.InferenceRequest) -> list[list[int]] | pb_utils.TritonError:
        rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()[:, 0]
        limit = self.model.config.max_position_embeddings
        try:
            if max(map(len, rows)) > MAX_BYTES:  # before the tokenizer spends long on it
                raise ValueError(f"it is over {MAX_BYTES:,} bytes; the limit is {limit} tokens")
            tokens = self.tokenizer([row.decode("utf-8") for row in rows], verbose=False).input_ids
            if (longest := max(map(len, tokens))) > limit:
                raise ValueError(f"it has {longest} tokens; the limit is {limit}")
        except ValueError as problem:  # a UnicodeDecodeError is one too
            return pb_utils.TritonError(f"INPUT_TEXT: {problem}", pb_utils.TritonError.INVALID_ARG)
        return list(tokens)

    def classify(self, rows: list[list[int]]) -> Any:
        """The chance of each label, for each row. Sorted by length, they need less padding."""
        chances = np.zeros((len(rows), self.model.config.num_labels), dtype=np.float32)
        order = sorted(range(len(rows)), key=lambda number: len(rows[number]))
        for start in range(0, len(order), GROUP):
            group = order[start : start + GROUP]
            batch = self.tokenizer.pad({"input_ids": [rows[n] for n in group]}, return_tensors="pt")
            with torch.inference_mode():
                chances[group] = self.model(**batch.to(self.device)).logits.softmax(-1).cpu()
        return chances

    def answer(self, chances: Any) -> pb_utils.InferenceResponse:
        names = self.model.config.id2label
        labels = np.array([[names[best].encode()] for best in chances.argmax(1)], dtype=object)
        scores = chances.max(axis=1, keepdims=True)
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor("LABEL", labels), pb_utils.Tensor("SCORE", scores)]
        )


def find_weights(args: dict[str, str]) -> str:
    """The folder of the model that the config names as `weights`."""
    weights = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "vocab.txt", "*.safetensors"]
    return str(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))
