"""Checks, hints and answers for lesson 10."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    require_same_in_a_batch,
    result_of,
)
from tritonlab.engines.fastertransformer.rows import read_words
from tritonlab.server import Endpoint, live
from tritonlab_tools.client.calls import Request

PROMPT = [464, 4512, 373, 2739, 780, 262]  # "The train was late because the"


def check_gpt_seeds(model: Endpoint) -> None:
    config = live.config(model)
    inputs = {tensor["name"]: tensor for tensor in config["input"]}
    declared = inputs.get("random_seed", {}).get("data_type")
    if declared not in ("TYPE_UINT64", "TYPE_INT32", "TYPE_UINT32"):
        raise Wrong(f"random_seed is {declared}. FT reads it as a 64-bit unsigned integer.")

    def request(length: int, rows: int) -> Request:
        row = {"input_ids": PROMPT[:length], "input_lengths": [length]}
        row |= {"request_output_len": [8], "runtime_top_k": [50]}
        seeds = np.full((rows, 1), 7, declared.removeprefix("TYPE_").lower())
        return {"random_seed": seeds} | {n: np.array([v] * rows, np.uint32) for n, v in row.items()}

    alone, twice = (outputs_of(model, request(6, rows))["output_ids"] for rows in (1, 2))
    if twice != alone * 2:
        raise Wrong(
            "One prompt with one seed gives other tokens in a request of two rows than alone. "
            f"random_seed is {declared}: how many bytes does FT read for each row?"
        )
    if "dynamic_batching" not in config:
        raise Wrong("The seeds are right. Next, switch the dynamic batcher on, as in lesson 04.")
    if not inputs["input_ids"]["allow_ragged_batch"]:
        raise Wrong(
            "The seeds are right, and the batcher is on. But it only merges requests whose "
            "input_ids are equally wide, unless that input allows a ragged batch."
        )
    require_same_in_a_batch(model, [request(length, 1) for length in range(1, 7)])


def check_word_lists(word_lists: Callable[[list[list[list[int]]]], Any]) -> None:
    for batch in ([[[13], [198, 198]]], [[[5, 6, 7], [8]], [], [[9]]]):
        tensor = result_of(word_lists, batch)
        if not isinstance(tensor, np.ndarray) or tensor.dtype != np.int32:
            raise Wrong("Return a NumPy array of dtype np.int32, as the config declares.")
        if tensor.ndim != 3 or tensor.shape[:2] != (len(batch), 2):
            raise Wrong(f"For {batch} the shape is {tensor.shape}, not ({len(batch)}, 2, width).")
        try:
            read = [read_words("stop_words_list", *row) for row in tensor.tolist()]
        except ValueError as problem:
            raise Wrong(f"For {batch} you gave {tensor.tolist()}. {problem}.") from None
        if read != batch:
            raise Wrong(f"FT would read your {tensor.tolist()} as {read}, not as {batch}.")


EXERCISES = {
    "gpt-seeds": ModelExercise(
        check_gpt_seeds,
        hints=[
            "Three lines change. Compare it with the gpt model's configs/cpu.pbtxt, in "
            "engines/fastertransformer/model_repository/.",
            "TYPE_UINT64; dynamic_batching { }; and allow_ragged_batch: true on input_ids.",
        ],
        answer=[
            Edit("config.pbtxt", "TYPE_INT32", "TYPE_UINT64"),
            Edit("config.pbtxt", "size: 32\n", "size: 32\ndynamic_batching { }\n"),
            Edit(
                "config.pbtxt",
                '"input_ids", data_type: TYPE_UINT32, dims: [ -1 ]',
                '"input_ids", data_type: TYPE_UINT32, dims: [ -1 ], allow_ragged_batch: true',
            ),
        ],
    ),
    "word-lists": CellExercise(
        check_word_lists,
        hints=[
            "The width is the most tokens that any row has. Start with "
            "np.full((len(batch), 2, width), -1, dtype=np.int32), and fill in each row.",
            "For one row: ids = [token for word in words for token in word], and "
            "ends = np.cumsum([len(word) for word in words]).",
        ],
        answer="""def word_lists(batch: list[list[list[int]]]) -> np.ndarray:
    width = max(1, *(sum(map(len, words)) for words in batch))
    tensor = np.full((len(batch), 2, width), -1, dtype=np.int32)
    for row, words in zip(tensor, batch, strict=True):
        ids = [token for word in words for token in word]
        row[0] = ids + [0] * (width - len(ids))
        row[1, : len(words)] = np.cumsum([len(word) for word in words])
    return tensor""",
    ),
}
