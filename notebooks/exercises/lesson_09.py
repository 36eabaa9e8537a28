"""Checks, hints and answers for lesson 09."""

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

# "translate English to German: The house is small.", and "Das Haus ist klein."
PROMPT = [13959, 1566, 12, 2968, 10, 37, 629, 19, 422, 5, 1]
ANSWER = [644, 4598, 229, 21856, 5, 1]


def check_rank_files(rank_files: Callable[[Any, int], Any]) -> None:
    weight = np.arange(24, dtype=np.float32).reshape(6, 4)
    for ranks in (1, 2, 3):
        files = result_of(rank_files, weight, ranks)
        if not isinstance(files, list) or not all(isinstance(file, bytes) for file in files):
            raise Wrong("Return a list of bytes objects. An array's .tobytes() gives one.")
        if len(files) != ranks:
            raise Wrong(
                f"With ranks={ranks} you gave {len(files)} file(s). Give one for each rank."
            )
        if [len(file) for file in files] != [weight.nbytes // ranks] * ranks:
            raise Wrong(
                f"For {ranks} rank(s) there should be {ranks} file(s) of {weight.nbytes // ranks} "
                f"bytes, not {[len(file) for file in files]}. Keep the numbers float32."
            )
        if files != [part.tobytes() for part in np.split(weight.T, ranks, axis=1)]:
            advice = "Transpose it first." if ranks == 1 else "Give each rank whole columns."
            first = np.frombuffer(files[0], np.float32).astype(int).tolist()
            raise Wrong(
                f"The sizes are right, so FT would load this. But for {ranks} rank(s), with the "
                f"weight np.arange(24).reshape(6, 4), the first file holds {first}. {advice}"
            )


def check_two_ranks(model: Endpoint) -> None:
    config = live.config(model)
    if config["parameters"]["tensor_para_size"]["string_value"] != "2":
        raise Wrong("Keep the checkpoint that was split in two, and make the config agree with it.")
    inputs = {tensor["name"]: tensor for tensor in config["input"]}
    if not inputs.get("beam_width", {}).get("optional"):
        raise Wrong(
            "It loads. But clients must be free to send beam_width or to leave it out: "
            "keep that input, and mark it as optional."
        )
    request = {"input_ids": [PROMPT], "sequence_length": [[len(PROMPT)]], "max_output_len": [[6]]}
    outputs = outputs_of(model, {name: np.array(rows, np.uint32) for name, rows in request.items()})
    if outputs.get("output_ids") != [[ANSWER]]:
        raise Wrong(f"It wrote {outputs.get('output_ids')}, not {ANSWER}. Keep the checkpoint.")


EXERCISES = {
    "rank-files": CellExercise(
        check_rank_files,
        hints=[
            "FT stores weight.T, which is [in, out]. Each rank gets an equal share of its columns.",
            "np.split(array, ranks, axis=1) gives the shares, and part.tobytes() a file's bytes.",
        ],
        answer="""def rank_files(weight: np.ndarray, ranks: int) -> list[bytes]:
    return [part.tobytes() for part in np.split(weight.T, ranks, axis=1)]""",
    ),
    "t5-two-ranks": ModelExercise(
        check_two_ranks,
        hints=[
            "Compare it with engines/fastertransformer/model_repository/t5/configs/cpu.pbtxt. "
            "Change one thing, check, and read the next message.",
            "data_type is what the runtime computes in, which here is fp32 even for fp16 files. "
            "The end of model_checkpoint_path says how many ranks there are.",
            "An input that may be left out has `optional: true`.",
        ],
        answer=[
            Edit(
                "config.pbtxt",
                '  { key: "tensor_para_size", value: { string_value: "1" } },\n',
                '  { key: "data_type", value: { string_value: "fp32" } },\n'
                '  { key: "tensor_para_size", value: { string_value: "2" } },\n',
            ),
            Edit("config.pbtxt", "{ shape: [] } }\n]", "{ shape: [] }, optional: true }\n]"),
        ],
    ),
}
