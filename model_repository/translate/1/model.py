"""Translates whole documents, by calling a language identifier and a sentence translator."""

from __future__ import annotations

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import segments
import triton_python_backend_utils as pb_utils

FAILURES_NAMED = 10


class CallFailed(Exception):
    """A call to another model failed, and not through any fault in the request."""


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.language_id, self.translator = settings["language_id"], settings["translator"]
        self.max_characters = int(settings["max_characters"])
        # Each async_exec() waits in one of asyncio's threads, of which there are only cores + 4.
        self.threads = ThreadPoolExecutor(int(settings["calls_in_flight"]))
        segments.split("Hello. Hello.", "eng")  # warm up

    async def execute(
        self, requests: list[pb_utils.InferenceRequest]
    ) -> list[pb_utils.InferenceResponse]:
        asyncio.get_running_loop().set_default_executor(self.threads)
        return await asyncio.gather(*(self.respond(request) for request in requests))

    async def respond(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        try:
            texts = read_texts(request, "INPUT_TEXT")
            sources = read_languages(request, "SRC_LANG", len(texts))
            targets = read_languages(request, "TGT_LANG", len(texts))
            documents = map(self.translate, [request] * len(texts), texts, sources, targets)
            # Wait for all, even after one has failed, so that no call outlives execute().
            results = await asyncio.gather(*documents, return_exceptions=True)
            for result in results:
                if isinstance(result, BaseException):
                    raise result
        except (ValueError, CallFailed) as problem:
            codes = pb_utils.TritonError
            code = codes.INVALID_ARG if isinstance(problem, ValueError) else codes.UNAVAILABLE
            return pb_utils.InferenceResponse(error=pb_utils.TritonError(str(problem), code))
        shape = pb_utils.get_input_tensor_by_name(request, "INPUT_TEXT").shape()
        output = np.array(results, dtype=object).reshape(shape)
        return pb_utils.InferenceResponse([pb_utils.Tensor("TRANSLATED_TEXT", output)])

    async def translate(
        self, parent: pb_utils.InferenceRequest, text: str, source: str, target: str
    ) -> str:
        if len(text) > self.max_characters:
            raise ValueError(
                f"INPUT_TEXT has {len(text)} characters; the limit is {self.max_characters}"
            )
        detected = not source
        if detected:
            shape = await shape_for(self.language_id, "INPUT_TEXT")
            source = await call(parent, self.language_id, shape, "SRC_LANG", INPUT_TEXT=text)
        source, target = source.lower(), target.lower() or "eng"
        if not text.strip():
            return ""
        if source in (target, "und"):  # "und" is undetermined: the text has no words
            return text

        paragraphs, gaps = segments.split(text, source)
        languages = {"SRC_LANG": source, "TGT_LANG": target}
        model = self.translator
        shape = await shape_for(model, "INPUT_TEXT", *languages)
        calls = [
            call(parent, model, shape, "TRANSLATED_TEXT", INPUT_TEXT=sentence, **languages)
            for paragraph in paragraphs
            for sentence in paragraph
        ]
        results = await asyncio.gather(*calls, return_exceptions=True)  # all at once
        translations = iter(all_or_error(results, detected))
        return segments.join([[next(translations) for _ in p] for p in paragraphs], gaps, target)


async def call(
    parent: pb_utils.InferenceRequest, model: str, shape: list[int], output: str, **texts: str
) -> str:
    """One request to another model on this server, on behalf of the request `parent`."""
    request = pb_utils.InferenceRequest(
        model_name=model,
        inputs=[text_tensor(name, text, shape) for name, text in texts.items()],
        requested_output_names=[output],
        trace=parent.trace(),  # without this, a trace would not follow the call
    )
    try:
        response = await request.async_exec()
    except pb_utils.TritonModelException as problem:
        raise CallFailed(f"Calling {model} failed: {problem}") from None
    if response.has_error():
        message = response.error().message()
        # Triton 2.51 drops the error's code here. A refusal starts with the input's name.
        if message.startswith(tuple(texts)):
            raise ValueError(message)
        raise CallFailed(f"Calling {model} failed: {message}")
    answer = pb_utils.get_output_tensor_by_name(response, output).as_numpy()
    return str(answer.flat[0].decode("utf-8"))


async def shape_for(model: str, *inputs: str) -> list[int]:
    """The shape of one text for `model`: [1, 1] if it batches, and [1] if it does not.

    A BLS model that knows its callee's config needs none of this, and writes the shape down.
    Here the callee's config depends on the server's --model-config-name, and pb_utils cannot
    read either. But Triton names the right shape when it refuses a wrong one, and it does so
    before the request reaches the callee's queue. Do not cache it: a reload can change it.
    """
    wrong = [text_tensor(name, "", [1, 1, 1]) for name in inputs]
    request = pb_utils.InferenceRequest(model_name=model, inputs=wrong, requested_output_names=[])
    try:
        response = await request.async_exec()
    except pb_utils.TritonModelException as problem:
        raise CallFailed(f"Calling {model} failed: {problem}") from None
    message = response.error().message() if response.has_error() else "it takes three axes"
    if expected := re.search(r"Expected (\[.*?\]), got", message):
        return [1] * len(json.loads(expected[1]))
    raise CallFailed(f"Calling {model} failed: {message}")


def text_tensor(name: str, text: str, shape: list[int]) -> pb_utils.Tensor:
    return pb_utils.Tensor(name, np.array([text], dtype=object).reshape(shape))


def all_or_error(results: list[str | BaseException], detected: bool) -> list[str]:
    """Every sentence's translation, or one error that says which sentences failed and why."""
    failed = {n: r for n, r in enumerate(results, start=1) if isinstance(r, BaseException)}
    for problem in failed.values():
        if not isinstance(problem, ValueError):
            raise problem
    causes = {str(problem) for problem in failed.values()}
    if len(failed) == len(results) and len(causes) == 1:  # such as an unsupported language
        cause = causes.pop()
        if detected and cause.startswith("SRC_LANG"):
            cause += ". That language was detected; if it is wrong, send SRC_LANG."
        raise ValueError(cause)
    if failed:
        named = [f"Sentence {n}: {problem}" for n, problem in failed.items()][:FAILURES_NAMED]
        raise ValueError("\n".join([f"{len(failed)} of {len(results)} sentences failed.", *named]))
    return [str(result) for result in results]


def read_languages(request: pb_utils.InferenceRequest, name: str, rows: int) -> list[str]:
    """Each row's language, from the tensor or the request parameter of that name, or else ""."""
    codes = read_texts(request, name) or [""] * rows
    for key, value in read_parameters(request).items():
        if key.upper() != name or value == "":
            continue
        if not isinstance(value, str):
            raise ValueError(f"{name} must be text, but the parameter {key} is {json.dumps(value)}")
        for code in codes:
            if code and code.lower() != value.lower():
                raise ValueError(
                    f"{name} is {code[:20]!r}, but the parameter {key} is {value[:20]!r}. "
                    "Send only one of them."
                )
        codes = [value] * rows
    return codes


def read_parameters(request: pb_utils.InferenceRequest) -> dict[str, object]:
    try:
        return dict(json.loads(request.parameters()))
    except UnicodeDecodeError as problem:  # the bad bytes may be in one that we do not use
        return dict(json.loads(problem.object.decode(errors="replace")))


def read_texts(request: pb_utils.InferenceRequest, name: str) -> list[str]:
    tensor = pb_utils.get_input_tensor_by_name(request, name)
    if tensor is None:  # an optional input that was left out
        return []
    try:
        return [row.decode("utf-8-sig") for row in tensor.as_numpy().flat]
    except UnicodeDecodeError as problem:
        raise ValueError(f"{name} is not valid UTF-8 at byte {problem.start}") from None
