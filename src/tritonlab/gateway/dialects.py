"""A request as input tensors. The two backends name them differently, and differ in defaults."""

import json
from collections.abc import Collection
from typing import Any

from tritonlab.gateway.errors import ApiError
from tritonlab.gateway.prompts import Prompt
from tritonlab.gateway.schema import Request

COUNTS = ("return_num_input_tokens", "return_num_output_tokens")
PENALTIES = ("presence_penalty", "frequency_penalty")


class Vllm:
    name = "vLLM"
    needs = ("text_input", "stream", "sampling_parameters", "return_finish_reason", *COUNTS)

    def token_limit(self, request: Request, prompt: Prompt) -> int:
        return request.token_limit or prompt.room

    def settings(self, request: Request, limit: int, inputs: Collection[str]) -> dict[str, Any]:
        sampling = request.model_dump(include={*PENALTIES, "temperature", "top_p", "ignore_eos"})
        sampling |= {"max_tokens": limit, "seed": request.seed % 2**63}  # -1 would mean "any"
        if request.greedy:
            sampling |= {"temperature": 0, "top_p": 1}
        return {"sampling_parameters": json.dumps(sampling), "return_finish_reason": True}


class TensorRtLlm:
    name = "TensorRT-LLM"
    needs = ("text_input", "stream", "max_tokens", "temperature", "top_k", "top_p")
    # It reserves KV cache for the whole limit. "All that fits" would serve one caller at a time.
    usual_limit = 512

    def token_limit(self, request: Request, prompt: Prompt) -> int:
        return request.token_limit or min(prompt.room, self.usual_limit)

    def settings(self, request: Request, limit: int, inputs: Collection[str]) -> dict[str, Any]:
        settings: dict[str, Any] = {"max_tokens": limit}

        def add(param: str, name: str, value: float) -> None:
            if name not in inputs:
                message = f"'{param}' is not supported: the model has no input {name}."
                raise ApiError(400, message, "unsupported_parameter", param)
            settings[name] = value

        if request.greedy:
            settings["top_k"] = 1
        else:  # it samples only if top_k or top_p is set: a temperature alone stays greedy
            settings |= {"temperature": request.temperature, "top_p": request.top_p}
            add("seed", "seed" if "seed" in inputs else "random_seed", request.seed % 2**63)
        for penalty in PENALTIES:
            if value := getattr(request, penalty):
                add(penalty, penalty, value)
        if request.ignore_eos:
            add("ignore_eos", "end_id", -1)  # no token has this id
        return settings
