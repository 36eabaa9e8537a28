"""The ceiling: a served model's runtime with no server, given every text at once to sort."""

import os
import time
from typing import Any

from tritonlab import LabError
from tritonlab.weights import as_folder
from tritonlab_tools.repository import parameters


def lines_a_second(config: dict[str, Any], prompts: list[str]) -> float:
    import ctranslate2
    from tokenizers import Tokenizer

    settings = parameters(config)
    if "compute_type" not in settings:
        raise LabError("`direct` only measures CTranslate2 models. Take it out of this rung.")
    folder = str(as_folder(settings["weights"]))
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    translator = ctranslate2.Translator(
        folder,
        device="cuda" if config["instance_group"][0]["kind"] == "KIND_GPU" else "cpu",
        compute_type=settings["compute_type"],
        inter_threads=len(os.sched_getaffinity(0)),
        intra_threads=1,
    )

    def translate(texts: list[str]) -> list[str]:
        results = translator.translate_batch(
            [encoding.tokens for encoding in map(tokenizer.encode, texts)],
            max_batch_size=int(settings["rows_per_call"]),
            beam_size=1,
            max_decoding_length=int(settings["max_output_tokens"]),
        )
        ids: list[Any] = [list(map(tokenizer.token_to_id, r.hypotheses[0])) for r in results]
        return [tokenizer.decode(row) for row in ids]

    translate(prompts[:2])  # warm up
    started = time.perf_counter()
    return len(translate(prompts)) / (time.perf_counter() - started)
