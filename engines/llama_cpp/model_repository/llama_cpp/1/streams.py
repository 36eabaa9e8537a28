"""The tensors of Triton's vLLM backend: read a request's, and send its responses."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import triton_python_backend_utils as pb_utils
from jobs import Job, read_sampling
from numpy.typing import NDArray

FINAL = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL
MAX_BYTES = 100_000


class Stream:
    def __init__(
        self, request: pb_utils.InferenceRequest, tokenize: Callable[[bytes], list[int]]
    ) -> None:
        """Raises ValueError if the request is a bad one."""
        self.sender = request.get_response_sender()
        self.inputs = {tensor.name(): tensor.as_numpy()[0] for tensor in request.inputs()}
        prompt = self.inputs["text_input"]
        settings = self.inputs.get("sampling_parameters", request.parameters())
        if max(len(prompt), len(settings)) > MAX_BYTES:
            raise ValueError(f"an input is over {MAX_BYTES:,} bytes; send less")
        try:
            text = prompt.decode("utf-8")
        except UnicodeDecodeError:
            raise ValueError("text_input is not valid UTF-8") from None
        self.streaming = self.inputs.get("stream", False)
        exclude_input = self.inputs.get("exclude_input_in_output", self.streaming)
        if self.streaming and not exclude_input:
            raise ValueError("a stream never repeats the prompt; leave exclude_input_in_output out")
        self.start = "" if exclude_input else text
        self.job = Job(tokenize(prompt), read_sampling(settings))
        if not self.job.prompt:
            raise ValueError("text_input is empty; send a prompt")
        self.sent_characters = self.sent_tokens = 0

    def report(self) -> None:
        """Send what is new, if the caller wants it now."""
        job = self.job
        if not (self.streaming or job.finish_reason):
            return
        text = job.settled_text
        outputs = {"text_output": as_text(self.start + text[self.sent_characters :])}
        if self.inputs.get("return_finish_reason"):
            outputs["finish_reason"] = as_text(str(job.finish_reason))  # "None" until the end
        if self.inputs.get("return_num_input_tokens"):
            outputs["num_input_tokens"] = np.array([len(job.prompt)], np.uint32)
        if self.inputs.get("return_num_output_tokens"):
            outputs["num_output_tokens"] = np.array([job.written - self.sent_tokens], np.uint32)
        self.sent_characters, self.sent_tokens = len(text), job.written
        response = pb_utils.InferenceResponse([pb_utils.Tensor(*each) for each in outputs.items()])
        self.sender.send(response, flags=FINAL if job.finish_reason else 0)


def as_text(text: str) -> NDArray[np.object_]:
    return np.array([text.encode()], dtype=object)


def fail(
    sender: pb_utils._InferenceResponseSender, message: str, code: pb_utils._ErrorCode
) -> None:
    error = pb_utils.TritonError(message, code)
    sender.send(pb_utils.InferenceResponse(error=error), flags=FINAL)
