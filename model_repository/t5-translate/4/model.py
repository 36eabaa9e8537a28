"""Translates with a T5 in ONNX Runtime, and batches in flight: no sentence waits for another."""

from __future__ import annotations

import json
import os
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from prompts import Reader
from slots import T5, Sentence, Slots
from tokenizers import Tokenizer
from workers import Workers


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        if args["model_instance_kind"] == "GPU":
            raise ValueError(
                f"Version {args['model_version']} of {args['model_name']} cannot run as KIND_GPU: "
                "its graphs and caches are made for a CPU, not for ONNX Runtime's CUDA provider. "
                "Use KIND_CPU, or the version before it, which runs CTranslate2 on a GPU."
            )
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        sizes = [count(settings, key) for key in ("slots", "max_input_tokens", "max_output_tokens")]
        folder = Path(os.path.expandvars(settings["weights"]))
        t5 = T5(folder)
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        self.reader = Reader(self.tokenizer, settings)

        all_slots = [Slots(t5, *sizes) for _ in range(count_workers(settings, config))]
        warm_up(all_slots[0], Sentence([t5.config["eos_token_id"]], on_end=print))
        self.workers = Workers(all_slots)

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        # It returns no responses. The workers send each one later, when its rows are done.
        for request in requests:
            reply = Reply(request, self.tokenizer)
            try:
                rows = self.reader.read(request)
            except ValueError as problem:
                reply.fail(str(problem), pb_utils.TritonError.INVALID_ARG)
                continue
            for sentence in reply.expect(rows):
                self.workers.submit(sentence)

    def finalize(self) -> None:
        self.workers.close()


class Reply:
    """The one response to a request, whose rows may be with different workers."""

    def __init__(self, request: pb_utils.InferenceRequest, tokenizer: Tokenizer) -> None:
        self.sender, self.tokenizer = request.get_response_sender(), tokenizer
        self.sent = False  # after its final response, a sender must not be used at all
        self.shape = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").shape()
        self.lock = Lock()

    def expect(self, rows: list[list[int]]) -> list[Sentence]:
        """The sentences to translate. An empty row needs none."""
        sentences = [Sentence(tokens, self.on_end, self.wanted) for tokens in rows]
        self.answers = [sentence.answer for sentence in sentences]
        sentences = [sentence for sentence in sentences if sentence.source]
        self.unfinished = len(sentences)
        if not sentences:
            self.answer()
        return sentences

    def on_end(self, problem: Exception | None) -> None:
        with self.lock:
            self.unfinished -= 1
            if problem:
                self.fail(f"Translating failed: {problem}", pb_utils.TritonError.INTERNAL)
            elif not self.unfinished:
                self.answer()

    def wanted(self) -> bool:
        with self.lock:
            if not self.sent and self.sender.is_cancelled():
                self.fail("The request was cancelled.", pb_utils.TritonError.CANCELLED)
            return not self.sent

    def answer(self) -> None:
        texts = [self.tokenizer.decode(tokens) for tokens in self.answers]
        output = pb_utils.Tensor("TRANSLATED_TEXT", np.array(texts, object).reshape(self.shape))
        self.finish(pb_utils.InferenceResponse([output]))

    def fail(self, message: str, code: Any) -> None:
        self.finish(pb_utils.InferenceResponse(error=pb_utils.TritonError(message, code)))

    def finish(self, response: pb_utils.InferenceResponse) -> None:
        if self.sent:
            return
        self.sent = True
        try:
            self.sender.send(response, flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
        except pb_utils.TritonModelException as problem:  # it must not fail its neighbours
            pb_utils.Logger.log_error(f"Could not send a response: {problem}")


def warm_up(slots: Slots, sentence: Sentence) -> None:
    slots.add(sentence)
    slots.step()
    slots.remove(sentence)


def count_workers(settings: dict[str, str], config: dict[str, Any]) -> int:
    if settings["workers"] != "auto":
        return count(settings, "workers")
    instances = sum(int(group["count"]) for group in config["instance_group"])
    return max(1, len(os.sched_getaffinity(0)) // instances)


def count(settings: dict[str, str], key: str) -> int:
    value = settings.get(key, "").strip()
    if not (value.isdecimal() and 1 <= int(value) <= 4096):
        raise ValueError(f"The parameter {key} is {value[:20]!r}. Give a number from 1 to 4096.")
    return int(value)
