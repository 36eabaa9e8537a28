"""A cut-down language identifier. It should also say how sure it is."""

from __future__ import annotations

import json
import os

import fasttext
import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        folder = json.loads(args["model_config"])["parameters"]["weights"]["string_value"]
        self.model = fasttext.load_model(os.path.expandvars(f"{folder}/model.bin"))

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            text = " ".join(rows[0].decode("utf-8").casefold().split())
            # Such as ("__label__spa_Latn",) and array([0.98])
            labels, probabilities = self.model.predict(text)
            language = labels[0].removeprefix("__label__").split("_")[0]
            outputs = [pb_utils.Tensor("SRC_LANG", np.array([language], dtype=object))]
            responses.append(pb_utils.InferenceResponse(outputs))
        return responses
