"""Upper-cases rows, two at a time, and says how much padding each row needed."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").as_numpy()
            texts, padding = zip(*self.run_all(list(rows.flat)), strict=True)
            outputs = [
                pb_utils.Tensor("LOUD_TEXT", np.array(texts, dtype=object).reshape(rows.shape)),
                pb_utils.Tensor("PADDING", np.array(padding, dtype=np.int32).reshape(rows.shape)),
            ]
            responses.append(pb_utils.InferenceResponse(outputs))
        return responses

    def run_all(self, texts: list[bytes]) -> list[tuple[bytes, int]]:
        results = []
        for start in range(0, len(texts), 2):
            results += self.run(texts[start : start + 2])
        return results

    def run(self, group: list[bytes]) -> list[tuple[bytes, int]]:
        """Stands for one model call, which pads each row to the longest in its group."""
        longest = max(map(len, group))
        return [(text.upper(), longest - len(text)) for text in group]
