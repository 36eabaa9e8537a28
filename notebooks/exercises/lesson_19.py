"""Checks, hints and answers for lesson 19."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from tritonlab import weights
from tritonlab.course.exercises import CellExercise, Wrong, result_of
from tritonlab.gateway import COURSE_TOKENIZER

CONVERSATIONS = [
    [("system", "Be brief."), ("user", "Hello")],
    [("system", "You cook."), ("user", "Rice?"), ("assistant", "Boil it."), ("user", "How\nlong?")],
]
# One request's arrivals, whether it meets 1,000 ms and 100 ms, and what it is there to show.
REQUESTS = [
    ([50, 60, 70], True, "It meets both limits."),
    ([1200, 1210, 1220], False, "Its first token is late. A request must meet both limits."),
    ([900, 950, 1000], True, "The wait for the first token is no part of the ITL."),
    ([50, 170, 290], False, "Three tokens have two gaps between them, of 120 ms each."),
    ([50, 60, 70, 250], True, "One gap is long, but the ITL is the mean of the gaps."),
    ([1000, 1100, 1200], True, "A value exactly at its limit is good."),
    ([400], True, "One token has no gap, so only its TTFT counts."),
]


def check_stream_answer(stream_answer: Callable[..., Any]) -> str:
    def ask(text: str, limit: int) -> tuple[str, Any, Any]:
        pieces: list[object] = []
        try:
            result = result_of(lambda *given: stream_answer(*given, pieces.append), text, limit)
        except Wrong as problem:
            if "IndexError" in str(problem):
                raise Wrong(f"{problem}\nThe last chunk has the usage, and no choices.") from None
            raise
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise Wrong(f"It returned {result!r}. Return two things: the reason, and the count.")
        if not all(isinstance(piece, str) for piece in pieces):
            raise Wrong(f"on_text got {pieces}. Pass on `delta.content`, and only if there is one.")
        if len(pieces) < 2:
            raise Wrong(f"on_text got {pieces}. Set stream=True, and call it for each piece.")
        return "".join(map(str, pieces)), result[0], result[1]

    _, reason, count = ask("Tell me a long story.", 5)
    if reason != "length":
        raise Wrong(
            f"A story that was limited to 5 tokens gave the reason {reason!r}, not 'length'. "
            "Send the limit, and keep the reason of the one chunk that has one."
        )
    if count != 5:
        raise Wrong(
            f"An answer of 5 tokens gave the count {count!r}. Chunks are not tokens, and "
            "total_tokens includes the prompt. Return usage.completion_tokens, which comes only "
            'with stream_options={"include_usage": True}.'
        )
    text, reason, count = ask("What is the capital of Italy?", 60)
    if "Rome" not in text or reason != "stop" or count == 60:
        raise Wrong(
            f"Asked for Italy's capital, with a high token limit, and got {text!r}, {reason!r} and "
            f"{count!r}. Send `text` with temperature=0, and return what the stream says."
        )
    return f"{text!r} took {count} tokens."


def check_chat_prompt(chat_prompt: Callable[..., Any]) -> None:
    for turns in CONVERSATIONS:
        messages = [{"role": role, "content": content} for role, content in turns]
        got = result_of(chat_prompt, [dict(each) for each in messages])
        if not isinstance(got, str):
            raise Wrong(f"It returned {got!r}. Return one string.")
        if got == templated(messages, add_generation_prompt=False):
            raise Wrong("The turns are right, but the generation prompt is missing from the end.")
        if got != (expected := templated(messages, add_generation_prompt=True)):
            raise Wrong(
                f"Yours:     {got!r}\nSmolLM2's: {expected!r}\n"
                "Find the first character that differs. To a model, even a line end is a token."
            )


def templated(messages: list[dict[str, str]], **options: bool) -> str:
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(weights.source_folder(COURSE_TOKENIZER))
    return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))


def check_goodput(goodput: Callable[..., Any]) -> None:
    def require(expected: float, why: str, *arguments: Any) -> None:
        got = result_of(goodput, *arguments)
        if not (isinstance(got, Real) and math.isclose(got, expected)):
            raise Wrong(f"goodput{arguments} gave {got!r}, not {expected:g}. {why}")

    for arrivals, is_good, why in REQUESTS:
        require(int(is_good), why, [list(arrivals)], 1, 1000, 100)
    everything = [arrivals for arrivals, _, _ in REQUESTS]
    good = sum(is_good for _, is_good, _ in REQUESTS)
    require(good / 2, "Divide the good requests by `seconds`.", everything, 2, 1000, 100)
    require(0.5, "Use the limits that you are given.", everything, 2, 50, 10)


EXERCISES = {
    "stream-answer": CellExercise(
        check_stream_answer,
        hints=[
            "Start from the lesson's call with stream=True. There are three kinds of chunk: with "
            "text, with the finish reason, and with the usage.",
            "The last chunk's `choices` is empty, so test chunk.usage first. In the others, "
            "chunk.choices[0].delta.content and chunk.choices[0].finish_reason may each be None.",
        ],
        answer="""\
from collections.abc import Callable


def stream_answer(text: str, limit: int, on_text: Callable[[str], None]) -> tuple[str, int]:
    chunks = client.chat.completions.create(
        model=reference.name,
        messages=[{"role": "user", "content": text}],
        temperature=0,
        max_completion_tokens=limit,
        stream=True,
        stream_options={"include_usage": True},
    )
    reason, count = None, 0
    for chunk in chunks:
        if chunk.usage:
            count = chunk.usage.completion_tokens
        for choice in chunk.choices:
            if choice.delta.content:
                on_text(choice.delta.content)
            reason = choice.finish_reason or reason
    return reason, count
""",
    ),
    "chat-prompt": CellExercise(
        check_chat_prompt,
        hints=[
            "Every turn has the same form, whatever its role. One more thing follows the last.",
            "A turn is <|im_start|>, the role, a line end, the content, <|im_end|> and a line end. "
            "Finish with the first three of those, for the role assistant.",
        ],
        answer=r"""def chat_prompt(messages: list[dict[str, str]]) -> str:
    turns = [f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in messages]
    return "".join(turns) + "<|im_start|>assistant\n"
""",
    ),
    "goodput": CellExercise(
        check_goodput,
        hints=[
            "For one request, the TTFT is its first number. How many gaps lie between n tokens?",
            "The ITL is (times[-1] - times[0]) / (len(times) - 1), for two tokens or more.",
        ],
        answer="""\
def goodput(arrivals_ms: list[list[float]], seconds: float, ttft_ms: float, itl_ms: float) -> float:
    good = 0
    for times in arrivals_ms:
        gaps = len(times) - 1
        itl = (times[-1] - times[0]) / gaps if gaps else 0
        good += times[0] <= ttft_ms and itl <= itl_ms
    return good / seconds
""",
    ),
}
