"""Checks, hints and answers for lesson 14. Each check starts a Triton on the case's folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tritonlab import LabError, material
from tritonlab.course.exercises import (
    Edit,
    FolderExercise,
    Move,
    Wrong,
    outputs_of,
    reply_to,
    require_refusal,
)
from tritonlab.course.watching import watching
from tritonlab.doctor import probe
from tritonlab.server import EmbeddedServer, Endpoint, LoadError, live
from tritonlab_tools.probe.trial import BAD, EMPTY, FORMS, MATCHES, MIXED

CODE, CONFIG = "shout/1/model.py", "shout/config.pbtxt"
Test = Callable[[Endpoint], None]


def check(name: str, tests: tuple[Test, ...], folder: Path) -> None:
    if not (folder / name).is_dir():
        raise Wrong(f"The model {name} is gone. Get it back: lab.restore('{folder}')")
    # Not hidden folders, such as an editor's: the file browser does not show them.
    every_model = [f"--load-model={each.name}" for each in sorted(folder.glob("[!.]*/"))]
    try:
        with EmbeddedServer(folder, options=every_model) as server, watching(server, name):
            for test in tests:
                test(server.endpoint(name))
    except LoadError as error:
        raise Wrong(str(error)) from None


def require(model: Endpoint, request: dict[str, Any], expected: object) -> None:
    inputs = [tensor["name"] for tensor in live.config(model)["input"]]
    if missing := ", ".join(set(request) - set(inputs)):
        raise Wrong(
            f"Callers send {missing}, so {model.name}/config.pbtxt must keep that input. "
            f"Make the change in {model.name}/1/model.py."
        )
    if (got := outputs_of(model, request).get("RESULT")) is None:
        raise Wrong(f"The response has no RESULT. Check its Tensor in {model.name}/1/model.py.")
    if got != [[expected]]:
        raise Wrong(f"RESULT is {got}, and should be {[[expected]]}.")


def shouts(model: Endpoint) -> None:
    require(model, {"TEXT": [["hello"]]}, "HELLO")


def shouts_beside_empty_text(model: Endpoint) -> None:
    got = outputs_of(model, {"TEXT": [["hello"], [""]]}).get("RESULT")
    if got != [["HELLO"], [""]]:
        raise Wrong(f"The rows 'hello' and '' gave {got}. An empty row must not change the others.")


def refuses_bad_bytes(model: Endpoint) -> None:
    require_refusal(reply_to(model, {"TEXT": [[b"\xff"]]}), "Invalid UTF-8")


def trims(model: Endpoint) -> None:
    require(model, {"TEXT": [["  hello "]]}, "HELLO")


def adds(model: Endpoint) -> None:
    require(model, {"NUMBERS": np.array([[1, 2, 4]], np.int32)}, 7)


def counts(model: Endpoint) -> None:
    for length in (5, 300, 70_000):
        require(model, {"TEXT": [["a" * length]]}, length)


def waits_50_ms(model: Endpoint) -> None:
    delay = live.config(model).get("dynamic_batching", {}).get("max_queue_delay_microseconds", 0)
    if delay != 50_000:
        raise Wrong(f"It loads, but waits {delay / 1000:g} ms for a batch. Its author meant 50.")


def passes_the_probe(samples: str, needed: str) -> Test:
    """`needed` is the check that shows the case's fault, so it must not be skipped."""

    def test(model: Endpoint) -> None:
        config = live.config(model)
        if "dynamic_batching" not in config or config["max_batch_size"] < 2:
            raise Wrong("Switching batching off only hides the fault. Switch it on again.")
        try:
            report = probe(model, material.ROOT / "repairs" / samples, timeout=5)
        except LabError as problem:
            raise Wrong(f"Keep the model's inputs as they were. {problem}") from None
        for each in report.checks:
            if each.status == "FAILED":
                raise Wrong(f"It still fails the probe's check '{each.name}'.\n{each.detail}")
        for each in report.checks:
            if each.name == needed and each.status != "passed":
                raise Wrong(f"The probe could not test '{needed}'.\n{each.detail}")

    return test


def case(
    number: int, hints: list[str], answer: list[Edit | Move], *tests: Test, model: str = "shout"
) -> tuple[str, FolderExercise]:
    judge = partial(check, model, tests or (shouts,))
    return f"case-{number}", FolderExercise(f"repairs/case-{number}", judge, hints, answer)


EXERCISES = dict(
    [
        case(
            1,
            [
                "The libprotobuf line names a place in the config, as LINE:COLUMN.",
                "Lesson 04 set this delay. What was the field called, and in which unit?",
                "Write max_queue_delay_microseconds: 50000.",
            ],
            [Edit(CONFIG, "_ms: 50", "_microseconds: 50000")],
            shouts,
            waits_50_ms,
        ),
        case(
            2,
            [
                "The error says that there is no version. Read the warning above it.",
                "What must a version's folder be called?",
                "Rename shout/v1 to shout/1: right-click it in the file browser.",
            ],
            [Move("shout/v1", "shout/1")],
        ),
        case(
            3,
            [
                "Which model does the first error name? Is that folder really a model?",
                "Triton treats every folder of a repository as a model.",
                "Move the folder measurements out of case-3, or delete it.",
            ],
            [Move("measurements")],
        ),
        case(
            4,
            [
                "Compare the path in the message with the files that are there.",
                'Rename the file to model.py, or add default_model_filename: "shout.py".',
            ],
            [Edit(CONFIG, "size: 8\n", 'size: 8\ndefault_model_filename: "shout.py"\n')],
        ),
        case(
            5,
            [
                "Before you install anything: is it a package at all?",
                "A model can import the files beside its model.py. Look at their names.",
                "Import from texttools.",
            ],
            [Edit(CODE, "text_tools", "texttools")],
        ),
        case(
            6,
            [
                "Which step was meant to read the tensor that the message names?",
                "In a map, the key is the step's own name for a tensor, and the value is the "
                "ensemble's.",
                'The second step needs input_map { key: "TEXT", value: "trimmed" }.',
            ],
            [Edit(CONFIG, 'key: "trimmed", value: "TEXT"', 'key: "TEXT", value: "trimmed"')],
            trims,
        ),
        case(
            7,
            [
                "Go to the line under `At:`. What in it could be None?",
                "get_input_tensor_by_name gives None for a name that the request lacks.",
                'Callers send TEXT, so ask for "TEXT" in the code.',
            ],
            [Edit(CODE, '"INPUT_TEXT"', '"TEXT"')],
        ),
        case(
            8,
            [
                "Which requests fail when an exception leaves execute?",
                "Catch it inside the loop, so that it concerns one request.",
                "As in lesson 02: except UnicodeDecodeError, append a response with an error whose "
                "code is pb_utils.TritonError.INVALID_ARG, and continue.",
            ],
            [
                Edit(
                    CODE,
                    '            texts = [row.decode("utf-8") for (row,) in rows]\n',
                    "            try:\n"
                    '                texts = [row.decode("utf-8") for (row,) in rows]\n'
                    "            except UnicodeDecodeError:\n"
                    "                code = pb_utils.TritonError.INVALID_ARG\n"
                    '                error = pb_utils.TritonError("TEXT is not UTF-8", code)\n'
                    "                responses.append(pb_utils.InferenceResponse(error=error))\n"
                    "                continue\n",
                )
            ],
            shouts,
            passes_the_probe("texts.json", BAD),
            refuses_bad_bytes,
        ),
        case(
            9,
            [
                "On paper: which rows of `loud` belong to the second request? Which does it get?",
                "`start` counts requests. It should count rows.",
                "Begin with start = 0, and add len(rows) after each request.",
            ],
            [
                Edit(
                    CODE,
                    "        for start, rows in enumerate(arrays):\n",
                    "        start = 0\n        for rows in arrays:\n",
                ),
                Edit(CODE, "([tensor]))\n", "([tensor]))\n            start += len(rows)\n"),
            ],
            shouts,
            passes_the_probe("texts.json", MIXED),
        ),
        case(
            10,
            [
                "What differs between these requests, besides their numbers?",
                "The batcher merges only tensors of equal shape, unless it is told otherwise.",
                "Add allow_ragged_batch: true to the input. The code takes each request by itself.",
            ],
            [Edit("total/config.pbtxt", "[ -1 ]", "[ -1 ], allow_ragged_batch: true")],
            adds,
            passes_the_probe("numbers.json", FORMS),
            model="total",
        ),
        case(
            11,
            [
                "Follow the probe's request through execute. What does it get?",
                "None in the list means: I will answer this one later, through its sender.",
                "An empty text needs no special case. Delete those three lines.",
            ],
            [
                Edit(
                    CODE,
                    '            if b"" in rows:  # nothing to do\n'
                    "                responses.append(None)\n                continue\n",
                    "",
                )
            ],
            passes_the_probe("texts.json", EMPTY),
            shouts_beside_empty_text,
        ),
        case(
            12,
            [
                "How far is the answer from the right one? Do you know that number?",
                "UINT8 holds 0 to 255, and NumPy wraps a larger number around with no error.",
                "Use TYPE_INT64 in the config, and np.int64 in the code.",
            ],
            [
                Edit("length/config.pbtxt", "TYPE_UINT8", "TYPE_INT64"),
                Edit("length/1/model.py", "np.uint8", "np.int64"),
            ],
            counts,
            passes_the_probe("texts.json", MATCHES),
            model="length",
        ),
    ]
)
