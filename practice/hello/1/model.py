from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.greeting = "Hello"
        pb_utils.Logger.log_info(f"hello model ({self.greeting}): initialize")

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            name = rows[0].decode("utf-8")
            greeting = np.array([f"{self.greeting}, {name}!"], dtype=object)
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("GREETING", greeting)]))
        pb_utils.Logger.log_info(f"hello model ({self.greeting}): execute")
        return responses

    def finalize(self) -> None:
        pb_utils.Logger.log_info(f"hello model ({self.greeting}): finalize")
