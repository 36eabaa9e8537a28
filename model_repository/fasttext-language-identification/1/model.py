"""Names the language and the script of a text, with fastText."""

from __future__ import annotations

import json
import os
import unicodedata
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
        self.identify("Hello")  # warm up: a first call now, so that no caller waits for one

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            try:
                responses.append(self.respond(request))
            except ValueError as problem:
                error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
                responses.append(pb_utils.InferenceResponse(error=error))
        return responses

    def finalize(self) -> None:
        del self.model

    def respond(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
        try:
            texts = [row.decode("utf-8") for row in rows.flat]
        except UnicodeDecodeError as problem:
            raise ValueError(f"INPUT_TEXT is not valid UTF-8 at byte {problem.start}") from None
        answers = np.array([self.identify(text) for text in texts], dtype=object)
        languages = pb_utils.Tensor("SRC_LANG", answers[:, 0].reshape(rows.shape))
        scripts = pb_utils.Tensor("SRC_SCRIPT", answers[:, 1].reshape(rows.shape))
        return pb_utils.InferenceResponse([languages, scripts])

    def identify(self, text: str) -> tuple[str, str]:
        if len(text) > self.max_characters:
            raise ValueError(
                f"INPUT_TEXT has {len(text)} characters; the limit is {self.max_characters}"
            )
        if not any(character.isalpha() for character in text):
            return "und", "Zyyy"  # the standard codes for "undetermined"
        text = unicodedata.normalize("NFKC", text)  # one spelling for each accented letter
        text = text.casefold() if self.lower_case else text
        text = text.replace("</s>", " ")  # fastText would stop reading at this word
        text = " ".join(text.split())  # and it refuses text with a newline
        labels, _ = self.model.predict(text)
        language, script = labels[0].removeprefix("__label__").split("_")
        return language, script


def find_weights(weights: str) -> str:
    folder = os.path.expandvars(weights)
    if folder.startswith(("/", ".", "$")):
        return str(Path(folder, "model.bin"))
    hub_id, _, revision = weights.partition("@")
    return str(hf_hub_download(hub_id, "model.bin", revision=revision or None))
