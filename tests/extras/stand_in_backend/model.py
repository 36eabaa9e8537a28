"""A stand-in for NVIDIA's `vllm` backend: text only, with no LoRA, log probabilities or metrics."""

import asyncio
import json
import locale
import threading
import uuid
from pathlib import Path

import numpy as np
import triton_python_backend_utils as pb_utils

locale.setlocale(locale.LC_CTYPE, "C.UTF-8")  # Triton starts in ASCII, where vLLM fails to import

FINAL = pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL
OPTIONAL_INPUTS = {
    "sampling_parameters": "TYPE_STRING",
    "stream": "TYPE_BOOL",
    "exclude_input_in_output": "TYPE_BOOL",
    "return_finish_reason": "TYPE_BOOL",
    "return_num_input_tokens": "TYPE_BOOL",
    "return_num_output_tokens": "TYPE_BOOL",
}
OUTPUTS = {
    "text_output": ("TYPE_STRING", -1),
    "finish_reason": ("TYPE_STRING", -1),
    "num_input_tokens": ("TYPE_UINT32", 1),
    "num_output_tokens": ("TYPE_UINT32", -1),
}


def value(request, name, default=None):
    tensor = pb_utils.get_input_tensor_by_name(request, name)
    return default if tensor is None else tensor.as_numpy().item()


def respond(request, **outputs):
    tensors = [
        pb_utils.Tensor(name, np.array([item], pb_utils.triton_string_to_numpy(OUTPUTS[name][0])))
        for name, item in outputs.items()
        if name == "text_output" or value(request, f"return_{name}")
    ]
    return pb_utils.InferenceResponse(tensors)


class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        config.add_input({"name": "text_input", "data_type": "TYPE_STRING", "dims": [1]})
        for name, kind in OPTIONAL_INPUTS.items():
            config.add_input({"name": name, "data_type": kind, "dims": [1], "optional": True})
        for name, (kind, size) in OUTPUTS.items():
            config.add_output({"name": name, "data_type": kind, "dims": [size]})
        config.set_max_batch_size(0)
        config.set_model_transaction_policy({"decoupled": True})
        return config

    def initialize(self, args):
        settings = json.loads(Path(pb_utils.get_model_dir(), "model.json").read_bytes())
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.engine = self.submit(self.start(settings)).result()

    def execute(self, requests):
        for request in requests:
            self.submit(self.answer(request, request.get_response_sender()))

    def finalize(self):
        self.engine.shutdown()

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    async def start(self, settings):
        # Here, or the process that only completes the config would import vLLM too.
        from vllm.engine.arg_utils import AsyncEngineArgs
        from vllm.v1.engine.async_llm import AsyncLLM

        return AsyncLLM.from_engine_args(AsyncEngineArgs(**settings))

    async def answer(self, request, sender):
        try:
            await self.generate(request, sender)
        except Exception as error:
            failure = pb_utils.TritonError(f"Error generating stream: {error}")  # NVIDIA's prefix
            sender.send(pb_utils.InferenceResponse(error=failure), FINAL)

    async def generate(self, request, sender):
        from vllm import SamplingParams

        prompt, streamed = value(request, "text_input").decode(), value(request, "stream", False)
        echo = not value(request, "exclude_input_in_output", streamed)
        if echo and streamed:
            raise ValueError("a stream cannot include its input")
        settings = json.loads(value(request, "sampling_parameters", request.parameters()))
        if settings.get("n", 1) != 1:
            raise ValueError("this stand-in writes one answer, so n must be 1")

        name, characters_sent, tokens_sent = uuid.uuid4().hex, 0, 0
        async for state in self.engine.generate(prompt, SamplingParams(**settings), name):
            if sender.is_cancelled():
                await self.engine.abort(name)
                sender.send(flags=FINAL)
                return
            if streamed or state.finished:
                (so_far,) = state.outputs
                response = respond(
                    request,
                    text_output=(prompt if echo else "") + so_far.text[characters_sent:],
                    finish_reason=str(so_far.finish_reason),  # "None" until the end, as NVIDIA's
                    num_input_tokens=len(state.prompt_token_ids),
                    num_output_tokens=len(so_far.token_ids) - tokens_sent,
                )
                sender.send(response, FINAL if state.finished else 0)
                characters_sent, tokens_sent = len(so_far.text), len(so_far.token_ids)
