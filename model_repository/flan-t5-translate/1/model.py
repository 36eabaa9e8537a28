"""Translates with a T5 that was converted for CTranslate2, a runtime made for this one job."""

from __future__ import annotations

import json
import os
from typing import Any

import ctranslate2
import numpy as np
import triton_python_backend_utils as pb_utils
from tokenizers import Tokenizer

NAMES = {"deu": "German", "eng": "English", "fra": "French", "ron": "Romanian", "spa": "Spanish"}
MAX_TEXT_BYTES = 100_000  # checked first, because counting the tokens of a huge text is slow


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.max_input_tokens = int(settings["max_input_tokens"])
        self.max_output_tokens = int(settings["max_output_tokens"])
        self.rows_per_call = int(settings["rows_per_call"])
        self.sources = settings["source_languages"].split()
        self.targets = settings["target_languages"].split()

        folder = os.path.expandvars(settings["weights"])
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        self.tokenizer.no_truncation()
        on_gpu = args["model_instance_kind"] == "GPU"
        self.model = ctranslate2.Translator(
            folder,
            device="cuda" if on_gpu else "cpu",
            device_index=int(args["model_instance_device_id"]) if on_gpu else 0,
            compute_type=settings["compute_type"],
            inter_threads=count_workers(settings["workers"], config, on_gpu),
            intra_threads=int(settings["threads_per_worker"]),
        )
        self.translate([self.tokenize("Hello.", self.sources[0], self.targets[0])])  # warm up
        pb_utils.Logger.log_info(f"{args['model_instance_name']} runs on {self.model.device}")

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        # Merge: the rows of all good requests go into one list. Note where each one's went.
        batch: list[list[str]] = []
        places: list[slice | ValueError] = []
        for request in requests:
            try:
                rows = self.read(request)
                places.append(slice(len(batch), len(batch) + len(rows)))
                batch += rows
            except ValueError as problem:
                places.append(problem)

        translations = self.translate(batch)

        # Split: each request gets its own rows back, or its own error.
        return [
            answer(request, translations[place]) if isinstance(place, slice) else refuse(place)
            for request, place in zip(requests, places, strict=True)
        ]

    def read(self, request: pb_utils.InferenceRequest) -> list[list[str]]:
        check_parameters(request)
        columns = [read_texts(request, name) for name in ("INPUT_TEXT", "SRC_LANG", "TGT_LANG")]
        return [self.tokenize(*row) for row in zip(*columns, strict=True)]

    def tokenize(self, text: str, source: str, target: str) -> list[str]:
        if not text.strip():
            return []
        source = language_name("SRC_LANG", source, self.sources)
        target = language_name("TGT_LANG", target, self.targets)
        tokens: list[str] = self.tokenizer.encode(f"translate {source} to {target}: {text}").tokens
        if len(tokens) > self.max_input_tokens:
            raise ValueError(
                f"INPUT_TEXT makes {len(tokens)} tokens; the limit is {self.max_input_tokens}. "
                "Send one sentence at a time."
            )
        return tokens

    def translate(self, batch: list[list[str]]) -> list[str]:
        # CTranslate2 sorts the rows by length, shares out groups of `rows_per_call` among its
        # workers, and returns the results in our order. An empty row gets an empty result.
        results = self.model.translate_batch(
            batch,
            max_batch_size=self.rows_per_call,
            beam_size=1,  # its default is 2; transformers' is 1
            max_input_length=0,  # its default cuts long input silently
            max_decoding_length=self.max_output_tokens,
        )
        return [self.detokenize(result.hypotheses[0]) for result in results]

    def detokenize(self, tokens: list[str]) -> str:
        ids = map(self.tokenizer.token_to_id, tokens)
        # T5's output layer has a few spare rows that stand for no token.
        return str(self.tokenizer.decode([number for number in ids if number is not None]))


def count_workers(setting: str, config: dict[str, Any], on_gpu: bool) -> int:
    if setting != "auto":
        return int(setting)
    instances = sum(int(group["count"]) for group in config["instance_group"])
    return 1 if on_gpu else max(1, len(os.sched_getaffinity(0)) // instances)


def language_name(name: str, code: str, supported: list[str]) -> str:
    if code.lower() not in supported:
        raise ValueError(f"{name} {code[:20]!r} is not supported; use {', '.join(supported)}")
    return NAMES[code.lower()]


def answer(request: pb_utils.InferenceRequest, texts: list[str]) -> pb_utils.InferenceResponse:
    shape = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").shape()
    output = np.array(texts, dtype=object).reshape(shape)
    return pb_utils.InferenceResponse([pb_utils.Tensor("TRANSLATED_TEXT", output)])


def refuse(problem: ValueError) -> pb_utils.InferenceResponse:
    error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
    return pb_utils.InferenceResponse(error=error)


def check_parameters(request: pb_utils.InferenceRequest) -> None:
    """The languages come from the tensors. Refuse a request parameter that asks for another."""
    for key, value in read_parameters(request).items():
        name = key.upper()
        if name not in ("SRC_LANG", "TGT_LANG") or value == "":
            continue
        if not isinstance(value, str):
            raise ValueError(f"{name} must be text, but the parameter {key} is {json.dumps(value)}")
        for code in read_texts(request, name):
            if code.lower() != value.lower():
                raise ValueError(
                    f"{name} is {code[:20]!r}, but the parameter {key} is {value[:20]!r}. "
                    "Leave the parameter out."
                )


def read_parameters(request: pb_utils.InferenceRequest) -> dict[str, object]:
    try:
        return dict(json.loads(request.parameters()))
    except UnicodeDecodeError as problem:  # the bad bytes may be in one that we do not use
        return dict(json.loads(problem.object.decode(errors="replace")))


def read_texts(request: pb_utils.InferenceRequest, name: str) -> list[str]:
    rows = pb_utils.get_input_tensor_by_name(request, name).as_numpy()
    if any(len(row) > MAX_TEXT_BYTES for row in rows.flat):
        raise ValueError(f"{name} is too long; the limit is {MAX_TEXT_BYTES} bytes")
    try:
        return [row.decode("utf-8") for row in rows.flat]
    except UnicodeDecodeError as problem:
        raise ValueError(f"{name} is not valid UTF-8 at byte {problem.start}") from None
