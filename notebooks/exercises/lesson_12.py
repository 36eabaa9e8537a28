"""Checks, hints and answers for lesson 12."""

import contextlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tritonlab import LabError, material
from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    FolderExercise,
    ModelExercise,
    Wrong,
    result_of,
)
from tritonlab.engines.tensorrt_llm import audit
from tritonlab.server import Endpoint, live
from tritonlab_tools.client.calls import stream
from tritonlab_tools.engines.tensorrt_llm.rules import BACKEND, RELEASES, read_engine
from tritonlab_tools.engines.tensorrt_llm.scripts import read_commands
from tritonlab_tools.repository.config_file import ConfigFile
from tritonlab_tools.repository.mounts import find_folder

USERS, PROMPT, ANSWER = 5, 20, 80
INCIDENT, CONFIG = "engines/tensorrt_llm/incident", "model_repository/tensorrt_llm/config.pbtxt"


def check_small_cache(model: Endpoint) -> str:
    cache = live.gauges(model, "nv_trt_llm_kv_cache_block_metrics")
    blocks, size = int(cache["max"]), int(cache["tokens_per"])
    if size != 32:
        raise Wrong("Leave tokens_per_block at 32: a real engine fixes it when it is built.")
    row = {"input_ids": [100] * PROMPT, "input_lengths": [PROMPT], "request_output_len": [ANSWER]}
    request = {name: np.array([values] * USERS, np.int32) for name, values in row.items()}
    request["streaming"] = np.ones((USERS, 1), bool)
    with contextlib.closing(stream(model, request)) as replies:
        first = list(islice(replies, 3 * USERS))
    if first[-1].status != "OK":
        raise Wrong(f"The requests failed: {first[-1].message}")
    running = len({reply.outputs["batch_index"][0][0] for reply in first})
    if running < USERS:
        raise Wrong(
            f"Of {USERS} requests, {running} ran at once, in {blocks} blocks of {size} tokens. No "
            "two requests share a block. How many blocks are reserved for each?"
        )
    if blocks > USERS * -(-(PROMPT + ANSWER) // size):
        raise Wrong(
            f"All {USERS} ran at once, but they need fewer than {blocks} blocks. Shrink it."
        )
    return f"All {USERS} ran at once, in {blocks} blocks."


def check_users_that_fit(users_that_fit: Callable[[int, int, int, int], Any]) -> None:
    # The bytes for the cache, the bytes for a token, the context, and the size of a block.
    for case in [(10**9, 1000, 1000, 8), (8 * 10**9, 327_680, 130, 64), (10**6, 10**4, 65, 64)]:
        cache_bytes, per_token, context, block = case
        blocks, each = cache_bytes // (per_token * block), -(-context // block)
        answer = result_of(users_that_fit, *case)
        if answer != blocks // each:
            raise Wrong(
                f"users_that_fit{case} gave {answer!r}. That cache has {blocks:,} blocks, and "
                f"each user needs {each}. Round a user's blocks up, and the rest down."
            )


def check_audit(folder: Path) -> str:
    try:
        findings = audit(folder)
        if not findings:
            require_still_whole(folder)
    except LabError as problem:
        raise Wrong(str(problem)) from None
    if findings:
        first = min(findings, key=lambda finding: finding.level)
        raise Wrong(
            f"{len(findings)} fault(s) are left. One is in {first.file}, line {first.line}:\n"
            f"{first.message}\n{first.fix}"
        )
    return "The audit finds nothing. Only a GPU could prove that it starts."


def require_still_whole(folder: Path) -> None:
    """An audit of nothing finds nothing."""
    config = ConfigFile(folder / CONFIG)
    engine = find_folder(config.parameters.get("gpt_model_path", ""), folder / "model_repository")
    if config.message.backend != BACKEND or engine is None:
        raise Wrong("The config must keep its backend, and gpt_model_path must name the engine.")
    if read_engine(engine) != read_engine(material.ROOT / INCIDENT / "engine"):
        raise Wrong(
            "engine/config.json only describes the engine; editing it builds no other. Undo that, "
            "and make the other files agree with it."
        )
    if not config.parameters.get("max_tokens_in_paged_kv_cache", "").isdigit():
        raise Wrong("Give max_tokens_in_paged_kv_cache a number, or the cache fills the GPUs.")
    commands = [each for path in folder.glob("*.sh") for each in read_commands(path)]
    sizes = [
        n for c in commands if c.runs("convert_checkpoint.py") for n, _ in c.option("--tp_size")
    ]
    if sizes != ["2"]:
        raise Wrong("convert_checkpoint.py needs --tp_size 2: it is the one that splits the model.")
    words = " ".join(word for command in commands for word in command.words)
    if not any(command.option("--world_size", "-n") for command in commands) or not any(
        f"tritonserver:{tag}-trtllm" in words for tag in RELEASES
    ):
        raise Wrong("serve.sh must still name one of NVIDIA's images, and a world size.")


EXERCISES = {
    "small-cache": ModelExercise(
        check_small_cache,
        hints=[
            "A request reserves full blocks for its prompt and its longest answer. "
            "How many blocks of 32 do 100 tokens take?",
            "Each needs 4 blocks, which hold 128 tokens. Multiply that by the users.",
        ],
        answer=[Edit("config.pbtxt", '"256"', '"640"')],
    ),
    "users-that-fit": CellExercise(
        check_users_that_fit,
        hints=[
            "Count in blocks: how many whole ones the cache holds, and how many one user needs.",
            "Use // for the cache's blocks and for the users, and math.ceil for a user's blocks.",
        ],
        answer="""import math


def users_that_fit(cache_bytes: int, per_token: int, context: int, block: int) -> int:
    blocks = cache_bytes // (per_token * block)
    return blocks // math.ceil(context / block)""",
    ),
    "audit": FolderExercise(
        INCIDENT,
        check_audit,
        hints=[
            "Compare each file with engine/config.json: its version, its ranks, its batch size "
            "and its logits' type. Then search the config for ${ and for KIND.",
            "build.sh has one fault, serve.sh two, and config.pbtxt four. "
            "Eight requests of 2,048 tokens need a cache of 16384.",
        ],
        answer=[
            Edit("build.sh", "2048 --tp_size 2", "2048"),
            Edit("serve.sh", "25.06", "25.04"),
            Edit("serve.sh", "--world_size 1", "--world_size 2"),
            Edit(CONFIG, "1024", "8"),
            Edit(CONFIG, "${logits_datatype}", "TYPE_FP32"),
            Edit(CONFIG, "KIND_GPU", "KIND_CPU"),
            Edit(CONFIG, "${max_tokens_in_paged_kv_cache}", "16384"),
        ],
    ),
}
