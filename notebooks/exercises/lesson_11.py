"""Checks, hints and answers for lesson 11."""

import contextlib
import time
from itertools import accumulate

import numpy as np
import tritonclient.grpc as grpcclient

from tritonlab.course.exercises import Edit, ModelExercise, Wrong
from tritonlab.server import Endpoint
from tritonlab_tools.client.calls import Reply, Request, drain, stream

CODE = "1/model.py"
TICKS = 150


def ended(model: Endpoint, request: Request, seconds: float = 5) -> list[Reply]:
    replies = drain(model, request, seconds)
    if replies and replies[-1].status == "DEADLINE_EXCEEDED":
        (sent,) = (np.ravel(value).tolist()[0] for value in request.values())
        raise Wrong(
            f"Sent {sent!r}. After {len(replies) - 1} response(s) the stream stayed open, and its "
            "client would wait forever. End every path with the final flag."
        )
    return replies


def values_of(replies: list[Reply], name: str) -> list[object]:
    for reply in replies:
        if name not in reply.outputs:
            raise Wrong(f"A good request got, in place of {name}: {reply.message or reply.outputs}")
    return [reply.outputs[name][0] for reply in replies]


def check_running_total(model: Endpoint) -> None:
    totals = values_of(ended(model, {"NUMBERS": "1 2 3"}), "TOTAL")
    if totals != [1, 3, 6]:
        raise Wrong(f"'1 2 3' gave {totals}, not 1, 3 and 6. Leave the good path as it was.")
    replies = ended(model, {"NUMBERS": "1 2 three 4"})
    if all(reply.status == "OK" for reply in replies):
        raise Wrong(
            "'1 2 three 4' ends, but like a success, so its client would trust a wrong total. "
            "Send a response that holds a pb_utils.TritonError."
        )
    if "must return None" in replies[-1].message:
        raise Wrong("A decoupled model returns nothing. Send the error with sender.send instead.")
    if "three" not in replies[-1].message:
        raise Wrong(f"The error is {replies[-1].message!r}. Have it name the bad word.")


def check_whole_characters(model: Endpoint) -> None:
    for text in ("Hello, world", "Grüße", "你好，世界", "a 🐙 in a café"):
        pieces = values_of(ended(model, {"INPUT_TEXT": text}), "PIECE")
        if (joined := "".join(map(str, pieces))) != text:
            raise Wrong(
                f"{text!r} came back as {joined!r}. Keep the bytes of an unfinished character, "
                "and put them before the next token."
            )
        raw = text.encode()
        starts = (raw[:end].decode(errors="replace") for end in range(2, len(raw) + 2, 2))
        ready = {start for start in starts if text.startswith(start)}  # after a whole character
        if not ready <= set(accumulate(map(str, pieces))):
            raise Wrong(
                f"{text!r} is right, but came as {pieces}. That keeps the caller waiting: send "
                "what you hold as soon as it ends with a whole character."
            )


def unloads(model: Endpoint) -> bool:
    """A client that has left sees no final flag. This is the one sign of whether it was sent."""
    with grpcclient.InferenceServerClient(model.grpc) as client:
        client.unload_model(model.name)
        for _ in range(60):
            index = client.get_model_repository_index().models
            if not any(each.name == model.name and each.state == "UNLOADING" for each in index):
                return True
            time.sleep(0.2)
    return False


def check_ticker(model: Endpoint) -> str:
    def ask(count: int) -> Request:
        return {"COUNT": np.array([count], np.uint8)}

    ticks = values_of(ended(model, ask(3)), "TICKS_SO_FAR")
    if ticks != [1, 2, 3]:
        raise Wrong(f"A client that stayed for 3 ticks got {ticks}. Stop only if it has left.")
    with contextlib.closing(stream(model, ask(TICKS))) as replies:
        next(replies)
    after = ended(model, ask(1), 30)
    values_of(after, "TICKS_SO_FAR")
    made = after[0].outputs["TICKS_SO_FAR"][0] - 4
    if made >= TICKS:
        raise Wrong(
            f"A client asked for {TICKS} ticks and left after the first, but the model made all "
            "of them. Ask the sender before each tick, inside the loop."
        )
    if not unloads(model):
        raise Wrong(
            "It stops, but Triton still holds that request, and so cannot unload the model. "
            "Send the final flag after a cancellation too."
        )
    return f"A client asked for {TICKS} ticks and left after the first. The model made {made}."


EXERCISES = {
    "running-total": ModelExercise(
        check_running_total,
        hints=[
            "Follow '1 2 three' through the code. Which line, with FINAL in it, is never reached?",
            "Under `except`, make a pb_utils.TritonError as in lesson 02, put it in an "
            "InferenceResponse(error=...), and send that with flags=FINAL.",
        ],
        answer=[
            Edit(
                CODE,
                'pb_utils.Logger.log_warn(f"Not a number: {problem}")',
                "error = pb_utils.TritonError(str(problem), pb_utils.TritonError.INVALID_ARG)\n"
                "                sender.send(pb_utils.InferenceResponse(error=error), flags=FINAL)",
            )
        ],
    ),
    "whole-characters": ModelExercise(
        check_whole_characters,
        hints=[
            "Something must remember the unfinished bytes from one token to the next, and it "
            "must belong to one request. The lesson's `held` does that, and works for bytes too.",
            'Or let Python do it: make decoder = codecs.getincrementaldecoder("utf-8")("replace") '
            "for each request. Then decoder.decode(token) returns only whole characters.",
        ],
        answer=[
            Edit(CODE, "import numpy", "import codecs\n\nimport numpy"),
            Edit(
                CODE,
                "            for token in tokens:\n",
                '            decoder = codecs.getincrementaldecoder("utf-8")("replace")\n'
                "            for token in tokens:\n",
            ),
            Edit(CODE, 'token.decode("utf-8", errors="replace")', "decoder.decode(token)"),
        ],
    ),
    "ticker": ModelExercise(
        check_ticker,
        hints=[
            "Triton never interrupts your code. The model has to ask, and more than once.",
            "At the top of the inner loop: if sender.is_cancelled(): break. The final flag after "
            "the loop is still needed: it lets Triton forget the request.",
        ],
        answer=[
            Edit(
                CODE,
                "                time.sleep",
                "                if sender.is_cancelled():\n                    break\n"
                "                time.sleep",
            )
        ],
    ),
}
