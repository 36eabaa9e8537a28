"""The responses to one request, which may have several rows."""

from __future__ import annotations

import numpy as np
import triton_python_backend_utils as pb_utils

from tritonlab.engines.tensorrt_llm.jobs import Job
from tritonlab.engines.tensorrt_llm.text import Text

FINAL = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL
# Triton 2.51 loses an error's code on the way to a calling model, so the message has to tell.
REFUSED = "Refused: "


def refusal(problem: object) -> pb_utils.InferenceResponse:
    error = pb_utils.TritonError(f"{REFUSED}{problem}", pb_utils.TritonError.INVALID_ARG)
    return pb_utils.InferenceResponse(error=error)


class Stream:
    def __init__(self, request: pb_utils.InferenceRequest, jobs: list[Job], text: Text) -> None:
        self.sender, self.request_id = request.get_response_sender(), request.request_id()
        self.open = list(jobs)
        self._jobs, self._text = jobs, text
        self._sent = dict.fromkeys(jobs, 0)
        self._counts = [
            name
            for name in ("num_input_tokens", "num_output_tokens")
            if (wanted := pb_utils.get_input_tensor_by_name(request, f"return_{name}"))
            and wanted.as_numpy().any()
        ]

    def report(self, job: Job) -> None:
        """Send what is new of this job, if it can be sent yet."""
        tokens = job.written[self._sent[job] :]
        # Unlike the real engine, keep back a token that ends in the middle of a character.
        # Then postprocessing, which sees one response at a time, cannot break it.
        if not job.finished and not (job.streaming and self._text.is_whole(tokens)):
            return
        self._sent[job] = len(job.written)
        counts = {"num_input_tokens": len(job.prompt), "num_output_tokens": len(tokens)}
        if not (job.streaming or job.exclude_input):
            tokens = job.prompt + tokens
        if job.finished:
            self.open.remove(job)
        outputs = {
            "output_ids": [[tokens]],
            "sequence_length": [[len(tokens)]],
            "batch_index": [[self._jobs.index(job)]],
            "sequence_index": [[0]],
            **{name: [[counts[name]]] for name in self._counts},
        }
        tensors = [pb_utils.Tensor(n, np.array(value, np.int32)) for n, value in outputs.items()]
        self.sender.send(pb_utils.InferenceResponse(tensors), flags=0 if self.open else FINAL)

    def fail(self, error: pb_utils.TritonError) -> None:
        self.open = []
        self.sender.send(pb_utils.InferenceResponse(error=error), flags=FINAL)
