"""Translates text among about 100 languages, with the text half of SeamlessM4T v2."""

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


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.max_input_tokens = int(settings["max_input_tokens"])
        self.max_output_tokens = int(settings["max_output_tokens"])

        on_gpu = args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"

        folder = find_weights(settings["weights"])
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        dtype = torch.float16 if on_gpu else torch.float32
        self.model = SeamlessM4Tv2ForTextToText.from_pretrained(folder, dtype=dtype).to(self.device)
        codes = self.model.generation_config.text_decoder_lang_to_code_id
        self.languages: dict[str, str] = {code.lower(): code for code in codes}
        self.languages |= {alias: code for alias, code in ALIASES.items() if code in codes}
        self.translate("Hello.", "eng", "deu")  # warm-up: the first call is slow
        pb_utils.Logger.log_info(f"{args['model_instance_name']} runs on {self.device}")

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

    def respond(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        check_parameters(request)
        columns = [read_texts(request, name) for name in ("INPUT_TEXT", "SRC_LANG", "TGT_LANG")]
        translations = [self.translate(*row) for row in zip(*columns, strict=True)]
        shape = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").shape()
        output = np.array(translations, dtype=object).reshape(shape)
        return pb_utils.InferenceResponse([pb_utils.Tensor("TRANSLATED_TEXT", output)])

    def translate(self, text: str, source: str, target: str) -> str:
        if not text.strip():
            return ""
        source, target = self.language("SRC_LANG", source), self.language("TGT_LANG", target)
        inputs = self.tokenizer(text, src_lang=source, return_tensors="pt").to(self.device)
        length = inputs.input_ids.shape[1]
        if length > self.max_input_tokens:
            raise ValueError(
                f"INPUT_TEXT makes {length} tokens; the limit is {self.max_input_tokens}. "
                "Send one sentence at a time."
            )
        with torch.inference_mode():
            tokens = self.model.generate(
                **inputs, tgt_lang=target, max_new_tokens=self.max_output_tokens
            )
        return str(self.tokenizer.decode(tokens[0], skip_special_tokens=True))

    def language(self, name: str, code: str) -> str:
        if code.lower() not in self.languages:
            known = ", ".join(sorted(self.languages))
            raise ValueError(f"{name} {code[:20]!r} is not supported; use {known}")
        return self.languages[code.lower()]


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
