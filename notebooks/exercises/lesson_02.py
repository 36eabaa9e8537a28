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
from tritonlab.server import Endpoint
from tritonlab_tools.client.calls import call_together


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
        raise Wrong(
            "TritonError is not an exception, so it cannot be raised. "
            "Put it in a response: pb_utils.InferenceResponse(error=...)."
        )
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
    return f"The neighbours were answered, and the bad request was told: {bad.message}"


def check_token_limit(model: Endpoint) -> None:
    # Each "train" is one token, and the tokenizer adds one to mark the end.
    for count in (3, 16):
        reply = reply_to(model, {"INPUT_TEXT": " ".join(["train"] * (count - 1))})
        if len(reply.outputs.get("TOKENS", [])) != count:
            raise Wrong(
                f"A text of {count} tokens is within the limit of 16, and should come back "
                f"whole. It got:\n{reply.message.strip() or reply.outputs}"
            )
    for count in (17, 40):
        reply = reply_to(model, {"INPUT_TEXT": " ".join(["train"] * (count - 1))})
        require_refusal(reply, f"A text of {count} tokens")
        if str(count) not in reply.message or "16" not in reply.message:
            raise Wrong(
                f"For {count} tokens the error says {reply.message!r}. "
                "Give both numbers: how many tokens the text has, and the limit."
            )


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
}
