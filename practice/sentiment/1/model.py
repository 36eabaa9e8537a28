"""Lesson 15: says whether an English text is positive or negative. It is yours to write."""

from __future__ import annotations

import json

import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.folder = find_weights(args)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        raise NotImplementedError


def find_weights(args: dict[str, str]) -> str:
    """The folder of the model that the config names as `weights`."""
    weights = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "vocab.txt", "*.safetensors"]
    return str(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))
