"""The ensemble's three steps, as code, so that it can stop the engine when a caller leaves."""

from __future__ import annotations

import json
import threading
import uuid
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils

from tritonlab.engines.tensorrt_llm.jobs import refuse_settings, unsupported
from tritonlab.engines.tensorrt_llm.streams import FINAL, REFUSED, refusal

Tensors = dict[str, Any]
CHECK_SECONDS = 0.1
TO_PREPROCESSING = {
    "text_input": "QUERY",
    "max_tokens": "REQUEST_OUTPUT_LEN",
    "stop_words": "STOP_WORDS_DICT",
    "bad_words": "BAD_WORDS_DICT",
    "end_id": "END_ID",
    "pad_id": "PAD_ID",
}
TO_ENGINE = {
    "INPUT_ID": "input_ids",
    "REQUEST_INPUT_LEN": "input_lengths",
    "REQUEST_OUTPUT_LEN": "request_output_len",
    "STOP_WORDS_IDS": "stop_words_list",
    "BAD_WORDS_IDS": "bad_words_list",
    "OUT_END_ID": "end_id",
    "OUT_PAD_ID": "pad_id",
}
RENAMED = {
    "top_k": "runtime_top_k",
    "top_p": "runtime_top_p",
    "length_penalty": "len_penalty",
    "stream": "streaming",
}
SAME_NAME = (
    *("temperature", "random_seed", "min_length", "beam_width", "num_return_sequences"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty", "exclude_input_in_output"),
    *("return_log_probs", "return_context_logits", "return_generation_logits"),
    *("return_kv_cache_reuse_stats", "return_num_input_tokens", "return_num_output_tokens"),
)
ENGINE_OUTPUTS = [
    *("output_ids", "sequence_length", "batch_index", "sequence_index"),
    *("num_input_tokens", "num_output_tokens"),
]


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.preprocessing, self.engine, self.postprocessing = (
            parameters[f"{step}_model_name"]["string_value"]
            for step in ("preprocessing", "tensorrt_llm", "postprocessing")
        )

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:  # a thread each, or one stream would hold up all the others
            threading.Thread(target=self.answer, args=[request], daemon=True).start()

    def answer(self, request: pb_utils.InferenceRequest) -> None:
        sender, last = request.get_response_sender(), None
        try:
            require_no_settings(request)
            self.relay({t.name(): t.as_numpy() for t in request.inputs()}, sender)
        except Exception as error:
            _, refused, problem = str(error).partition(REFUSED)
            fault = pb_utils.TritonError(str(error))
            last = refusal(problem) if refused else pb_utils.InferenceResponse(error=fault)
        sender.send(last, flags=FINAL)

    def relay(self, inputs: Tensors, sender: pb_utils._InferenceResponseSender) -> None:
        # Until its first response, a call holds one of this model's 32 threads in Triton. So ask
        # for an empty one at once, or a long queue would stall the streams that are running.
        request_id, tensors = uuid.uuid4().hex, self.engine_inputs(inputs)
        call = make_request(self.engine, tensors, ENGINE_OUTPUTS, request_id, acknowledge=True)
        responses, ended = call.exec(decoupled=True), threading.Event()
        watcher = threading.Thread(target=self.watch, args=[sender, request_id, ended], daemon=True)
        watcher.start()
        try:
            for response in responses:
                if outputs := outputs_of(response):
                    sender.send(self.as_text(outputs))
        except Exception:
            self.stop(request_id)
            raise
        finally:
            ended.set()
            watcher.join()

    def watch(
        self, sender: pb_utils._InferenceResponseSender, request_id: str, ended: threading.Event
    ) -> None:
        while not ended.wait(CHECK_SECONDS):
            if sender.is_cancelled():
                self.stop(request_id)
                return

    def stop(self, request_id: str) -> None:
        """TensorRT-LLM's way to cancel: a second request, with the same id and `stop` set."""
        tensors: Tensors = {"stop": np.ones((1, 1), bool)}
        for required in ("input_lengths", "request_output_len"):
            tensors[required] = np.zeros((1, 1), np.int32)
        list(make_request(self.engine, tensors, [], request_id).exec(decoupled=True))

    def engine_inputs(self, inputs: Tensors) -> Tensors:
        for name in inputs:
            if name not in (*TO_PREPROCESSING, *RENAMED, *SAME_NAME):
                raise ValueError(REFUSED + unsupported(name))
        texts = {TO_PREPROCESSING[n]: v for n, v in inputs.items() if n in TO_PREPROCESSING}
        tokens = outputs_of(make_request(self.preprocessing, texts, list(TO_ENGINE)).exec())
        settings = {RENAMED.get(n, n): v for n, v in inputs.items() if n not in TO_PREPROCESSING}
        return settings | {TO_ENGINE[name]: value for name, value in tokens.items()}

    def as_text(self, outputs: Tensors) -> pb_utils.InferenceResponse:
        tokens = {
            "TOKENS_BATCH": outputs.pop("output_ids"),
            "SEQUENCE_LENGTH": outputs.pop("sequence_length"),
        }
        decoded = outputs_of(make_request(self.postprocessing, tokens, ["OUTPUT"]).exec())
        outputs["text_output"] = decoded["OUTPUT"]
        return pb_utils.InferenceResponse([pb_utils.Tensor(*each) for each in outputs.items()])


def require_no_settings(request: pb_utils.InferenceRequest) -> None:
    try:
        refuse_settings(json.loads(request.parameters()))
    except ValueError as problem:
        raise ValueError(f"{REFUSED}{problem}") from None


def make_request(
    model: str, inputs: Tensors, outputs: list[str], request_id: str = "", **parameters: bool
) -> pb_utils.InferenceRequest:
    return pb_utils.InferenceRequest(
        model_name=model,
        request_id=request_id,
        inputs=[pb_utils.Tensor(*each) for each in inputs.items()],
        requested_output_names=outputs,
        parameters=dict(parameters),
    )


def outputs_of(response: pb_utils.InferenceResponse) -> Tensors:
    if response.has_error():
        raise pb_utils.TritonModelException(response.error().message())
    return {tensor.name(): tensor.as_numpy().copy() for tensor in response.output_tensors()}
