"""MiniLM's six layers in NumPy. With no PyTorch to install, its image builds in seconds."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file

LAYERS, HEADS, HEAD_SIZE = 6, 12, 32


class MiniLM:
    def __init__(self, file: str) -> None:
        self.weights = load_file(file)

    def embed(self, ids: list[int]) -> Any:
        """The mean of the tokens' vectors, at length 1."""
        x = (
            self.weights["embeddings.word_embeddings.weight"][ids]
            + self.weights["embeddings.position_embeddings.weight"][: len(ids)]
            + self.weights["embeddings.token_type_embeddings.weight"][0]
        )
        x = self.normalise(x, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            attended = self.linear(self.attend(x, layer), f"{layer}.attention.output.dense")
            x = self.normalise(x + attended, f"{layer}.attention.output")
            wide = gelu(self.linear(x, f"{layer}.intermediate.dense"))
            x = self.normalise(x + self.linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        mean = x.mean(axis=0)
        return mean / np.linalg.norm(mean)

    def attend(self, x: Any, layer: str) -> Any:
        query, key, value = (
            self.linear(x, f"{layer}.attention.self.{part}")
            .reshape(len(x), HEADS, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / HEAD_SIZE**0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (shares / shares.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)

    def linear(self, x: Any, name: str) -> Any:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def normalise(self, x: Any, name: str) -> Any:
        x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-12)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


def gelu(x: Any) -> Any:
    return x / 2 * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
