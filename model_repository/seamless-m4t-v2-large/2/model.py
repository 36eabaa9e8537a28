"""Translates text among about 100 languages, with SeamlessM4T v2. A batch may mix them."""

from __future__ import annotations

import json
import os

import numpy as np
import torch
import triton_python_backend_utils as pb_utils
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, SeamlessM4Tv2ForTextToText

ALIASES = {"zho": "cmn", "zsm": "zlm"}  # where language identification uses another code
MAX_TEXT_BYTES = 100_000  # checked first, because counting the tokens of a huge text is slow

Row = tuple[list[int], str]  # the tokens, which name their own language, and the target language


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.max_input_tokens = int(settings["max_input_tokens"])
        self.max_output_tokens = int(settings["max_output_tokens"])
        self.rows_per_call = int(settings["rows_per_call"])

        on_gpu = args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"

        folder = find_weights(settings["weights"])
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        dtype = torch.float16 if on_gpu else torch.float32
        self.model = SeamlessM4Tv2ForTextToText.from_pretrained(folder, dtype=dtype).to(self.device)
        codes = self.model.generation_config.text_decoder_lang_to_code_id
        self.languages: dict[str, str] = {code.lower(): code for code in codes}
        self.languages |= {alias: code for alias, code in ALIASES.items() if code in codes}
        self.translate([self.tokenize("Hello.", "eng", "deu")])  # warm up
        pb_utils.Logger.log_info(f"{args['model_instance_name']} runs on {self.device}")

    def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        # Merge: the rows of all good requests go into one list. Note where each one's went.
        batch: list[Row] = []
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

    def read(self, request: pb_utils.InferenceRequest) -> list[Row]:
        check_parameters(request)
        columns = [read_texts(request, name) for name in ("INPUT_TEXT", "SRC_LANG", "TGT_LANG")]
        return [self.tokenize(*row) for row in zip(*columns, strict=True)]

    def tokenize(self, text: str, source: str, target: str) -> Row:
        if not text.strip():
            return [], ""
        source, target = self.language("SRC_LANG", source), self.language("TGT_LANG", target)
        tokens = self.tokenizer(text, src_lang=source).input_ids
        if len(tokens) > self.max_input_tokens:
            raise ValueError(
                f"INPUT_TEXT makes {len(tokens)} tokens; the limit is {self.max_input_tokens}. "
                "Send one sentence at a time."
            )
        return tokens, target

    def translate(self, batch: list[Row]) -> list[str]:
        # Rows of like length share a call, so that little of it is padding.
        order = sorted((i for i, row in enumerate(batch) if row[0]), key=lambda i: len(batch[i][0]))
        translations = [""] * len(batch)
        for start in range(0, len(order), self.rows_per_call):
            group = order[start : start + self.rows_per_call]
            for i, text in zip(group, self.generate([batch[i] for i in group]), strict=True):
                translations[i] = text
        return translations

    def generate(self, rows: list[Row]) -> list[str]:
        inputs = self.tokenizer.pad({"input_ids": [row[0] for row in rows]}, return_tensors="pt")
        # `tgt_lang` would set one language for all rows. So start each row's answer ourselves.
        codes = self.model.generation_config.text_decoder_lang_to_code_id
        starts = torch.tensor([[codes[target]] for _, target in rows], device=self.device)
        with torch.inference_mode():
            outputs = self.model.generate(
                **inputs.to(self.device),
                decoder_input_ids=starts,
                max_new_tokens=self.max_output_tokens,
            )
        return list(self.tokenizer.batch_decode(outputs, skip_special_tokens=True))

    def language(self, name: str, code: str) -> str:
        if code.lower() not in self.languages:
            known = ", ".join(sorted(self.languages))
            raise ValueError(f"{name} {code[:20]!r} is not supported; use {known}")
        return self.languages[code.lower()]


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


def find_weights(weights: str) -> str:
    folder = os.path.expandvars(weights)
    if folder.startswith(("/", ".", "$")):
        return folder
    hub_id, _, revision = weights.partition("@")
    files = ["*.json", "*.model", "*.safetensors"]
    return str(snapshot_download(hub_id, revision=revision or None, allow_patterns=files))
