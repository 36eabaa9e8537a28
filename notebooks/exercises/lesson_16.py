"""Checks, hints and answers for lesson 16."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import Endpoint, live


def check_embed_config(model: Endpoint) -> None:
    if live.config(model)["max_batch_size"] < 2:
        raise Wrong("It loads, but it does not batch. Keep max_batch_size: 8.")
    for ids in ([101, 7592, 102], [101, 7592, 2088, 999, 102]):
        tokens = np.array([ids, ids], np.int64)
        outputs = outputs_of(model, {"input_ids": tokens, "attention_mask": np.ones_like(tokens)})
        if np.shape(outputs.get("embedding", [])) != (2, 384):
            raise Wrong("Two rows should give an output `embedding` with the shape [2, 384].")


def check_padded(padded: Callable[..., Any]) -> None:
    for length, wanted in [(3, 16), (16, 16), (17, 32), (40, 48)]:
        ids = list(range(101, 101 + length))
        returned = result_of(padded, list(ids))
        try:
            new_ids, mask = (list(map(int, each)) for each in returned)
        except (TypeError, ValueError):
            raise Wrong(
                f"It returned {returned!r:.80}. Return two flat lists: ids, mask."
            ) from None
        if len(new_ids) != wanted or len(mask) != wanted:
            raise Wrong(
                f"{length} tokens became {len(new_ids)} ids and a mask of {len(mask)}. Both should "
                f"have {wanted}, the first multiple of 16 that holds them."
            )
        if new_ids != ids + [0] * (wanted - length):
            raise Wrong(f"The ids are {new_ids}. Keep the real ones first, and pad with 0.")
        if mask != [1] * length + [0] * (wanted - length):
            raise Wrong(
                f"For {length} tokens the mask is {mask}. It needs 1 for each real token and 0 for "
                "padding, or the padding changes the embedding."
            )


def on_a_circle(*degrees: int) -> Any:
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


def check_same_neighbour(same_neighbour: Callable[..., Any]) -> None:
    before = on_a_circle(0, 10, 90, 100)
    for after, wanted in [
        (before, 1),
        (on_a_circle(0, 10, 30, 100), 0.75),
        (on_a_circle(0, 90, 10, 100), 0),
    ]:
        share = result_of(same_neighbour, before.copy(), after.copy())
        if not isinstance(share, int | float | np.number):
            raise Wrong(f"It returned {share!r:.80}. Return one number, from 0 to 1.")
        if not np.isclose(share, wanted):
            itself = " Is each sentence its own nearest neighbour?" if share == 1 else ""
            raise Wrong(
                f"Of 4 sentences, {wanted * 4:g} keep their neighbour, so the fraction is "
                f"{wanted}. Yours is {share}.{itself}"
            )


EXERCISES = {
    "embed-config": ModelExercise(
        check_embed_config,
        hints=[
            "Triton stops at the first mistake. Correct it, save, and check again for the next.",
            "One type, one list of dims and one name are wrong. With max_batch_size above 0, the "
            "batch axis stays out of dims.",
        ],
        answer=[
            Edit("config.pbtxt", "TYPE_INT32", "TYPE_INT64"),
            Edit("config.pbtxt", "[ -1, -1 ]", "[ -1 ]"),
            Edit("config.pbtxt", "sentence_embedding", "embedding"),
        ],
    ),
    "padded": CellExercise(
        check_padded,
        hints=[
            "-len(ids) % 16 is the number of zeros to add. For a length of 16 it is 0.",
            "Add that many zeros to the ids, and to a list of ones.",
        ],
        answer="""def padded(ids: list[int]) -> tuple[list[int], list[int]]:
    padding = [0] * (-len(ids) % 16)
    return ids + padding, [1] * len(ids) + padding""",
    ),
    "same-neighbour": CellExercise(
        check_same_neighbour,
        hints=[
            "vectors @ vectors.T scores every pair. argmax(axis=1) finds each row's best.",
            "Each sentence is most like itself. Exclude that first: np.fill_diagonal(scores, -1).",
        ],
        answer="""def same_neighbour(before: np.ndarray, after: np.ndarray) -> float:
    nearest = []
    for vectors in (before, after):
        scores = vectors @ vectors.T
        np.fill_diagonal(scores, -1)
        nearest.append(scores.argmax(axis=1))
    return float(np.mean(nearest[0] == nearest[1]))""",
    ),
}
