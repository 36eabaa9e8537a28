"""Names the language and the script of a text, with fastText: a batch in one call."""

from __future__ import annotations

import json
import os
import unicodedata
from functools import cache
from pathlib import Path

import fasttext
import numpy as np
import triton_python_backend_utils as pb_utils
from huggingface_hub import hf_hub_download


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.max_characters = int(settings["max_characters"])
        self.model = fasttext.load_model(find_weights(settings["weights"]))
        # A model that was trained on lower-case text must be given lower-case text.
        self.lower_case = "the" in self.model and "The" not in self.model
        self.identify(["hello"])  # warm up
        # Making two tensors of text takes longer than fastText does, and few answers are possible.
        self.remembered_tensors = cache(make_tensors)

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        # Merge: the rows of all good requests go into one list. Note where each one's went.
        batch: list[str] = []
        places: list[slice | ValueError] = []
        for request in requests:
            try:
                rows = self.read(request)
                places.append(slice(len(batch), len(batch) + len(rows)))
                batch += rows
            except ValueError as problem:
                places.append(problem)

        labels = self.identify(batch)

        # Split: each request gets its own rows back, or its own error.
        return [
            self.answer(request, labels[place]) if isinstance(place, slice) else refuse(place)
            for request, place in zip(requests, places, strict=True)
        ]

    def finalize(self) -> None:
        self.remembered_tensors.cache_clear()  # while the shared memory that they use is there

    def read(self, request: pb_utils.InferenceRequest) -> list[str]:
        rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
        try:
            texts = [row.decode("utf-8") for row in rows.flat]
        except UnicodeDecodeError as problem:
            raise ValueError(f"INPUT_TEXT is not valid UTF-8 at byte {problem.start}") from None
        return [self.clean(text) for text in texts]

    def clean(self, text: str) -> str:
        if len(text) > self.max_characters:
            raise ValueError(
                f"INPUT_TEXT has {len(text)} characters; the limit is {self.max_characters}"
            )
        if not any(character.isalpha() for character in text):
            return ""
        text = unicodedata.normalize("NFKC", text)  # one spelling for each accented letter
        text = text.casefold() if self.lower_case else text
        text = text.replace("</s>", " ")  # fastText would stop reading at this word
        return " ".join(text.split())  # and it refuses text with a newline

    def identify(self, batch: list[str]) -> list[str]:
        """A language and a script for each text. und and Zyyy mean "undetermined"."""
        labels, _ = self.model.predict(batch)
        return [
            best[0].removeprefix("__label__") if text else "und_Zyyy"
            for text, best in zip(batch, labels, strict=True)
        ]

    def answer(
        self, request: pb_utils.InferenceRequest, labels: list[str]
    ) -> pb_utils.InferenceResponse:
        shape = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").shape()
        make = self.remembered_tensors if len(labels) == 1 else make_tensors
        return pb_utils.InferenceResponse(make(tuple(labels), tuple(shape)))


def make_tensors(labels: tuple[str, ...], shape: tuple[int, ...]) -> list[pb_utils.Tensor]:
    pairs = np.array([label.split("_") for label in labels], dtype=object)
    languages, scripts = (column.reshape(shape) for column in pairs.T)
    return [pb_utils.Tensor("SRC_LANG", languages), pb_utils.Tensor("SRC_SCRIPT", scripts)]


def refuse(problem: ValueError) -> pb_utils.InferenceResponse:
    error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
    return pb_utils.InferenceResponse(error=error)


def find_weights(weights: str) -> str:
    folder = os.path.expandvars(weights)
    if folder.startswith(("/", ".", "$")):
        return str(Path(folder, "model.bin"))
    hub_id, _, revision = weights.partition("@")
    return str(hf_hub_download(hub_id, "model.bin", revision=revision or None))
