"""Checks, hints and answers for lesson 06."""

from dataclasses import replace

from tritonlab.course.exercises import (
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    reply_to,
    require_refusal,
)
from tritonlab.server import Endpoint, live


def check_detect_and_translate(model: Endpoint) -> None:
    for text, language, word in [
        ("Das Haus steht direkt neben dem Bahnhof.", "deu", "house"),
        ("Los precios de las casas han subido mucho.", "spa", "prices"),
    ]:
        outputs = outputs_of(model, {"INPUT_TEXT": [[text]], "TGT_LANG": [["eng"]]})
        if outputs.get("SRC_LANG") != [[language]]:
            raise Wrong(
                f"The response for {text!r} is {outputs}. It should also have an output named "
                f"SRC_LANG that holds {language!r}."
            )
        if word not in str(outputs.get("TRANSLATED_TEXT")):
            raise Wrong(f"The response for {text!r} is {outputs}. Keep the translation in it.")


def check_shout_lines(model: Endpoint) -> str:
    callee, document = replace(model, name="slow-shout"), "one\ntwo\nthree\nfour\nfive"
    before = live.counters(callee)
    loud = outputs_of(model, {"INPUT_TEXT": document}).get("LOUD_TEXT")
    calls = live.counters(callee) - before
    if loud != [document.upper()]:
        raise Wrong(f"{document!r} gave {loud}. Return every line, upper case and in order.")
    if calls.answered != 5:
        raise Wrong(f"slow-shout answered {calls.answered} requests. Send it one for each line.")
    if calls.batch_sizes.total() == 5:
        raise Wrong(
            "The answer is right, but slow-shout ran 5 times for 5 lines: each call still waits "
            "for the one before it. Start them all, and then wait."
        )
    return f"slow-shout answered 5 lines in {calls.batch_sizes.total()} execution(s)."


def check_relay(model: Endpoint) -> None:
    refused = reply_to(model, {"INPUT_TEXT": "STOP"})
    require_refusal(refused, "A text that slow-shout refuses")
    if "loud enough" not in refused.message:
        raise Wrong(f"The error says {refused.message!r}. Pass on slow-shout's own message.")
    if (loud := outputs_of(model, {"INPUT_TEXT": "go"}).get("LOUD_TEXT")) != ["GO"]:
        raise Wrong(f"'go' should still give ['GO'], but gave {loud}.")


EXERCISES = {
    "detect-and-translate": ModelExercise(
        check_detect_and_translate,
        hints=[
            "The language is already inside the ensemble, under the name `detected`.",
            "Declare SRC_LANG under `output`. Triton calls it 'not used' until a step has that "
            "name as a value. A second output_map with the same key would replace the first.",
            'Change both "detected" values to "SRC_LANG": where it is made, and where it is read.',
        ],
        answer=[
            Edit(
                "config.pbtxt",
                "output [\n",
                'output [\n  { name: "SRC_LANG", data_type: TYPE_STRING, dims: [ 1 ] },\n',
            ),
            *(
                Edit(
                    "config.pbtxt",
                    f'{side}_map {{ key: "SRC_LANG", value: "detected" }}',
                    f'{side}_map {{ key: "SRC_LANG", value: "SRC_LANG" }}',
                )
                for side in ("output", "input")
            ),
        ],
        config="batching",
    ),
    "shout-lines": ModelExercise(
        check_shout_lines,
        hints=[
            "`await` inside the list waits for each line before it sends the next.",
            "Without `await`, self.shout(line) only prepares a call. asyncio.gather(*calls) runs "
            "them together (note the star), and awaiting it gives their results in order. "
            "Import asyncio.",
        ],
        answer=[
            Edit("1/model.py", "import json", "import asyncio\nimport json"),
            Edit(
                "1/model.py",
                "[await self.shout(line) for line in lines]",
                "await asyncio.gather(*(self.shout(line) for line in lines))",
            ),
        ],
        config="batching",
    ),
    "relay": ModelExercise(
        check_relay,
        hints=[
            "exec() does not raise when the other model refuses. Ask answer.has_error().",
            "answer.error().message() is the cause. Put it in your own pb_utils.TritonError with "
            "the code INVALID_ARG, append an error response, and `continue`.",
        ],
        answer=[
            Edit(
                "1/model.py",
                "answer = inner.exec()",
                """answer = inner.exec()
            if answer.has_error():
                code = pb_utils.TritonError.INVALID_ARG
                error = pb_utils.TritonError(answer.error().message(), code)
                responses.append(pb_utils.InferenceResponse(error=error))
                continue""",
            )
        ],
        config="batching",
    ),
}
