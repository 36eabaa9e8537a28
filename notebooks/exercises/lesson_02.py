"""Checks, hints and answers for lesson 02."""

from collections.abc import Callable

from tritonlab.course.exercises import (
    PATIENCE_SECONDS,
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    reply_to,
    require_refusal,
    result_of,
)
from tritonlab.server import Endpoint, live
from tritonlab_tools.client.calls import Reply, call_together

NOT_AN_EXCEPTION = (
    "TritonError is not an exception, so it cannot be raised. "
    "Put it in a response: pb_utils.InferenceResponse(error=...)."
)
DECODE = 'The input is an array that holds bytes. Get the text with rows[0].decode("utf-8").'
AS_TENSOR = "Make the output's array with np.array([slug], dtype=object)."
# What a failed request's message may contain, and the usual cause.
SLUG_ADVICE = {
    "does not implement": "The class needs a method named execute(self, requests).",
    "positional argument": "Check the arguments. The method is execute(self, requests).",
    "'NoneType' object has no attribute 'as_numpy'": "model.py must ask for the input TITLE.",
    "bytes-like object": DECODE,
    "bytes found": DECODE,
    "'numpy.ndarray' object has no attribute": DECODE,
    "'bytes' object has no attribute": DECODE,
    "Expected a list": "execute must end with `return responses`: a list, with one per request.",
    "dtype": AS_TENSOR,
}
SLUG_CONFIG = """backend: "python"
max_batch_size: 0

input [ { name: "TITLE", data_type: TYPE_STRING, dims: [ 1 ] } ]
output [ { name: "SLUG", data_type: TYPE_STRING, dims: [ 1 ] } ]

instance_group [ { kind: KIND_CPU } ]
"""
SLUG_CODE = '''"""Turns a title into a URL slug."""

import re

import numpy as np
import triton_python_backend_utils as pb_utils


def slug_of(title: bytes) -> str:
    try:
        text = title.decode("utf-8")
    except UnicodeDecodeError:
        raise ValueError("TITLE is not valid UTF-8") from None
    words = re.findall("[a-z0-9]+", text.lower())
    if not words:
        raise ValueError("TITLE has no letter from a to z, and no digit")
    return "-".join(words)


class TritonPythonModel:
    def execute(self, requests: list) -> list:
        responses = []
        for request in requests:
            rows = pb_utils.get_input_tensor_by_name(request, "TITLE").as_numpy()
            try:
                slug = slug_of(rows[0])
            except ValueError as problem:
                error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)
                responses.append(pb_utils.InferenceResponse(error=error))
                continue
            output = pb_utils.Tensor("SLUG", np.array([slug], dtype=object))
            responses.append(pb_utils.InferenceResponse([output]))
        return responses
'''


def check_to_german(to_german: Callable[[str], object]) -> None:
    for english, word in [("The dog sleeps in the garden.", "Hund"), ("I read a book.", "Buch")]:
        result = result_of(to_german, english)
        if not isinstance(result, str) or word not in result:
            raise Wrong(
                f"to_german({english!r}) returned {result!r}, not its German translation. "
                "Pass the detected language to translate() as a str, with the target 'deu'."
            )
    german = "Wir treffen uns morgen vor dem Rathaus, wenn es nicht regnet!"
    result = result_of(to_german, german)
    if result != german:
        raise Wrong(f"German text should come back as it is, but {german!r} gave {result!r}.")


def check_shout(model: Endpoint) -> str:
    requests = [{"INPUT_TEXT": [[text]]} for text in ("one", b"caf\xe9", "três")]
    first, bad, last = call_together(model, requests, timeout=PATIENCE_SECONDS)
    if "must derive from BaseException" in bad.message:
        raise Wrong(NOT_AN_EXCEPTION)
    for reply, expected in [(first, "ONE"), (last, "TRÊS")]:
        if reply.outputs.get("LOUD_TEXT") != [[expected]]:
            raise Wrong(
                f"A good request shared a batch with a bad one. It should get {expected!r}, but "
                f"got:\n{reply.message.strip() or reply.outputs}\nCatch the error inside the "
                "loop, and append exactly one response for every request."
            )
    require_refusal(bad, "The request with invalid UTF-8")
    if "utf" not in bad.message.lower():
        raise Wrong(f"The error says {bad.message!r}. Name the cause: the text is not UTF-8.")
    return f"The good requests were answered, and the bad request was told: {bad.message}"


def check_token_limit(model: Endpoint) -> None:
    # Each "train" is one token, and the tokenizer adds one to mark the end.
    for count in (3, 16):
        reply = reply_to(model, {"INPUT_TEXT": " ".join(["train"] * (count - 1))})
        if len(reply.outputs.get("TOKENS", [])) != count:
            raise Wrong(
                f"A text of {count} tokens is within the limit of 16, and should come back "
                f"complete. It got:\n{reply.message.strip() or reply.outputs}"
            )
    for count in (17, 40):
        reply = reply_to(model, {"INPUT_TEXT": " ".join(["train"] * (count - 1))})
        require_refusal(reply, f"A text of {count} tokens")
        if str(count) not in reply.message or "16" not in reply.message:
            raise Wrong(
                f"For {count} tokens the error says {reply.message!r}. "
                "Give both numbers: how many tokens the text has, and the limit."
            )


def check_slug(model: Endpoint) -> str:
    require_slug_config(model)
    for title, slug in [
        ("triton", "triton"),
        ("Hello, World!", "hello-world"),
        ("  10 tips -- for snake_case  ", "10-tips-for-snake-case"),
        ("Café No. 5", "caf-no-5"),
    ]:
        require_slug(reply_to(model, {"TITLE": title}), title, slug)
    for bad, what in [
        (b"caf\xe9", "A title that is not valid UTF-8"),
        ("", "An empty title"),
        ("???", "The title '???', which has no word,"),
    ]:
        reply = reply_to(model, {"TITLE": bad})
        if "must derive from BaseException" in reply.message:
            raise Wrong(NOT_AN_EXCEPTION)
        require_refusal(reply, what)
        if "TITLE" not in reply.message:
            raise Wrong(f"{what} got the error {reply.message!r}. Name the input, TITLE, in it.")
    return "Your model keeps the whole contract. Now serve it from a terminal, as shown below."


def require_slug_config(model: Endpoint) -> None:
    config = live.config(model)
    if config["max_batch_size"]:
        raise Wrong(f"max_batch_size is {config['max_batch_size']}. Set it to 0, for no batching.")
    for side, name in [("input", "TITLE"), ("output", "SLUG")]:
        names = [tensor["name"] for tensor in config[side]]
        if names != [name]:
            raise Wrong(
                f"config.pbtxt must declare one {side}, named {name}, but it declares "
                f"{', '.join(names) or 'none'}. Upper and lower case matter."
            )
        (tensor,) = config[side]
        if tensor["data_type"] != "TYPE_STRING":
            raise Wrong(f"{name} is {tensor['data_type']} in config.pbtxt. Text is TYPE_STRING.")
        if tensor["dims"] != [1]:
            raise Wrong(
                f"{name} has dims {tensor['dims']} in config.pbtxt. Use [ 1 ]: one text is one "
                "element, whatever its length."
            )


def require_slug(reply: Reply, title: str, slug: str) -> None:
    if reply.status != "OK":
        found = (advice for sign, advice in SLUG_ADVICE.items() if sign in reply.message)
        raise Wrong(
            f"The title {title!r} failed with {reply.status}:\n{reply.message.strip()}\n"
            + next(found, "Correct what that message names, save, and check again.")
        )
    if "SLUG" not in reply.outputs:
        raise Wrong('The response has no SLUG. Put pb_utils.Tensor("SLUG", ...) in it.')
    got = reply.outputs["SLUG"]
    if got == [slug]:
        return
    if (
        reply.datatypes["SLUG"] != "BYTES"
        or not isinstance(got, list)
        or got[1:]
        or got == [[slug]]
    ):
        advice = f"SLUG must hold one text, in the shape [1]. {AS_TENSOR}"
    elif got in ([f"b-{slug}"], [f"b'{slug}'"]):
        advice = f"That b comes from calling str() on bytes. {DECODE}"
    else:
        advice = "Use lower case, keep only the runs of a-z and 0-9, and join them with one -."
    raise Wrong(f"The title {title!r} should give {[slug]}, but gave {got!r}. {advice}")


EXERCISES = {
    "to-german": CellExercise(
        check_to_german,
        hints=[
            "Two calls, one after the other: infer(lid, INPUT_TEXT=text), then translate().",
            'infer() returns a dict, so the language is infer(lid, INPUT_TEXT=text)["SRC_LANG"]. '
            'If that is "deu", return the text before you call the translator.',
        ],
        answer="""def to_german(text: str) -> str:
    language = infer(lid, INPUT_TEXT=text)["SRC_LANG"]
    return text if language == "deu" else translate(text, language, "deu")""",
    ),
    "shout": ModelExercise(
        check_shout,
        hints=[
            "decode() raises UnicodeDecodeError. Catch it inside the loop, not around it.",
            "The bad request needs a response too, in its own place in the list: "
            "pb_utils.InferenceResponse(error=...). Then `continue` with the next request.",
            "Make the error with pb_utils.TritonError(message, pb_utils.TritonError.INVALID_ARG).",
        ],
        answer=[
            Edit(
                "1/model.py",
                'texts = [row.decode("utf-8") for row in rows.flat]',
                """try:
                texts = [row.decode("utf-8") for row in rows.flat]
            except UnicodeDecodeError:
                message = "INPUT_TEXT is not valid UTF-8"
                error = pb_utils.TritonError(message, pb_utils.TritonError.INVALID_ARG)
                responses.append(pb_utils.InferenceResponse(error=error))
                continue""",
            )
        ],
    ),
    "token-limit": ModelExercise(
        check_token_limit,
        hints=[
            "One line drops tokens without telling anyone. Replace it with a comparison.",
            "When len(tokens) > self.limit, append an error response as you did in shout, "
            "with both numbers in its message, and `continue`.",
        ],
        answer=[
            Edit(
                "1/model.py",
                "tokens = tokens[: self.limit]",
                """if len(tokens) > self.limit:
                message = f"INPUT_TEXT makes {len(tokens)} tokens; the limit is {self.limit}"
                error = pb_utils.TritonError(message, pb_utils.TritonError.INVALID_ARG)
                responses.append(pb_utils.InferenceResponse(error=error))
                continue""",
            )
        ],
    ),
    "slug": ModelExercise(
        check_slug,
        hints=[
            "Begin with config.pbtxt. It needs four fields: backend, max_batch_size, input and "
            "output. The translator's config, earlier in this lesson, shows how to write each.",
            "model.py imports triton_python_backend_utils as pb_utils, and has a class named "
            "exactly TritonPythonModel. Its method execute(self, requests) returns a list with "
            "one response for each request. With no weights to load, it needs no initialize.",
            'For each request: rows = pb_utils.get_input_tensor_by_name(request, "TITLE")'
            '.as_numpy(). rows[0] is bytes, so decode it. re.findall("[a-z0-9]+", text.lower()) '
            "gives the words.",
            'A good response is pb_utils.InferenceResponse([pb_utils.Tensor("SLUG", '
            "np.array([slug], dtype=object))]). Make the error responses as you did in shout: one "
            "for a UnicodeDecodeError, and one for an empty list of words.",
        ],
        answer=[Edit("config.pbtxt", "", SLUG_CONFIG), Edit("1/model.py", "", SLUG_CODE)],
    ),
}
