"""Checks, hints and answers for lesson 04."""

import numpy as np

from tritonlab.course.exercises import (
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    require_same_in_a_batch,
)
from tritonlab.server import Endpoint, live


def check_word_count(model: Endpoint) -> None:
    config = live.config(model)
    if config["max_batch_size"] != 8:
        raise Wrong(f"max_batch_size is {config['max_batch_size']}. Set it to 8.")
    if [tensor["dims"] for tensor in config["input"] + config["output"]] != [[1], [1]]:
        raise Wrong("Leave dims at [ 1 ]. They describe one row; Triton adds the batch dimension.")
    if "dynamic_batching" not in config:
        raise Wrong(
            "A client may now send several rows, but Triton still merges no requests. "
            "For that, add the dynamic_batching field."
        )
    replies = require_same_in_a_batch(model, [{"INPUT_TEXT": [["a " * n]]} for n in range(6)])
    if [reply.outputs.get("WORDS") for reply in replies] != [[[n]] for n in range(6)]:
        raise Wrong("The requests share a batch, but the counts are wrong. Do not edit model.py.")


def check_average(model: Endpoint) -> None:
    if not live.config(model)["input"][0]["allow_ragged_batch"]:
        raise Wrong("Triton still keeps unequal lengths apart. Set allow_ragged_batch on NUMBERS.")
    arrays = [np.array(rows, np.float32) for rows in ([[2, 4]], [[1, 0, 5], [3, 3, 3]], [[8]])]
    try:
        replies = require_same_in_a_batch(model, [{"NUMBERS": array} for array in arrays])
    except Wrong as problem:
        raise Wrong(
            f"{problem}\nPad the short rows, and keep the padding out of the average. "
            "Remember that one request may have several rows."
        ) from None
    for array, reply in zip(arrays, replies, strict=True):
        expected = array.mean(axis=1, keepdims=True).tolist()
        if reply.outputs.get("AVERAGE") != expected:
            got = reply.message.strip() or reply.outputs
            raise Wrong(f"{array.tolist()} should give {expected}, but gave:\n{got}")


def check_reverse(model: Endpoint) -> None:
    # All have several rows, so that the bug shows in whatever order they arrive.
    documents = [["pin 1234", "red"], ["my salary", "green", "tea"], ["a secret", "blue"]]
    requests = [{"INPUT_TEXT": [[text] for text in texts]} for texts in documents]
    for texts, request in zip(documents, requests, strict=True):
        if (outputs := outputs_of(model, request)) != {"REVERSED_TEXT": [[t[::-1]] for t in texts]}:
            raise Wrong(f"Sent {texts} by itself, and got {outputs}. Each row should be reversed.")
    require_same_in_a_batch(model, requests)


EXERCISES = {
    "word-count": ModelExercise(
        check_word_count,
        hints=[
            "Only config.pbtxt changes, in two places. The diff above shows both.",
            "Set max_batch_size: 8, and add a line that says dynamic_batching { }",
        ],
        answer=[
            Edit("config.pbtxt", "max_batch_size: 0", "max_batch_size: 8\ndynamic_batching { }")
        ],
    ),
    "average": ModelExercise(
        check_average,
        hints=[
            "In config.pbtxt, add allow_ragged_batch: true to the input, as the cell above did.",
            "np.concatenate needs rows of one length. "
            "np.pad(array, ((0, 0), (0, missing))) adds `missing` zeros to each row.",
            "Zeros lower an average. Divide each row's sum by its real length; or pad with "
            "constant_values=np.nan, and use np.nanmean.",
        ],
        answer=[
            Edit("config.pbtxt", "dims: [ -1 ]", "dims: [ -1 ], allow_ragged_batch: true"),
            Edit(
                "1/model.py",
                """batch = np.concatenate(arrays)
        averages = batch.mean(axis=1, keepdims=True)""",
                """width = max(array.shape[1] for array in arrays)
        batch = np.concatenate(
            [np.pad(a, ((0, 0), (0, width - a.shape[1])), constant_values=np.nan) for a in arrays]
        )
        averages = np.nanmean(batch, axis=1, keepdims=True)""",
            ),
        ],
    ),
    "reverse": ModelExercise(
        check_reverse,
        hints=[
            "Every request in the cell above has one row. Give them two each, and run it again.",
            "Two requests have two rows each. At which index of `answers` do the second one's "
            "rows begin? And what is `start` for it?",
            "Begin with start = 0, and add each request's size to it after you have used it.",
        ],
        answer=[
            Edit(
                "1/model.py",
                "for start, size in enumerate(sizes):",
                "start = 0\n        for size in sizes:",
            ),
            Edit("1/model.py", "([own]))", "([own]))\n            start += size"),
        ],
    ),
}
