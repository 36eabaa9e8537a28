"""Says whether an English text is positive or negative, one request at a time."""

from __future__ import annotations

import json

import numpy as np
import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download
from transformers import pipeline


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.classify = pipeline("text-classification", find_weights(args), device="cpu")

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            results = self.classify([row.decode("utf-8") for (row,) in rows])
            labels = np.array([[each["label"].encode()] for each in results], dtype=object)
            scores = np.array([[each["score"]] for each in results], dtype=np.float32)
            tensors = [pb_utils.Tensor("LABEL", labels), pb_utils.Tensor("SCORE", scores)]
            responses.append(pb_utils.InferenceResponse(tensors))
        return responses


def find_weights(args: dict[str, str]) -> str:
    """The folder of the model that the config names as `weights`."""
    weights = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "vocab.txt", "*.safetensors"]
    return str(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))
