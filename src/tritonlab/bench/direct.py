"""The ceiling: a served translator's runtime with no server, given every text at once."""

import importlib.util
import os
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tritonlab import LabError
from tritonlab.weights import as_folder
from tritonlab_tools.repository import parameters

Translate = Callable[[list[str]], list[str]]


def lines_a_second(
    config: dict[str, Any], model_folder: Path, changes: dict[str, str], prompts: list[str]
) -> float:
    """With the served model's parameters, but for `changes`, and with a worker for each core."""
    from tokenizers import Tokenizer

    settings = parameters(config)
    if not {"compute_type", "slots"} & settings.keys():
        raise LabError(
            "`direct` only measures the CTranslate2 and in-flight translators. "
            "Take it out of this [[rungs]] table."
        )
    if unknown := sorted(changes.keys() - settings.keys()):
        raise LabError(f"The model has no parameter {unknown[0]!r}. Correct `best_of`.")
    settings |= changes
    weights = as_folder(settings["weights"])
    tokenizer = Tokenizer.from_file(f"{weights}/tokenizer.json")
    tokenizer.no_truncation()
    try:
        if "slots" in settings:
            version = max(config["version_policy"]["specific"]["versions"])
            translate = _in_flight(model_folder / str(version), weights, settings, tokenizer)
        else:
            on_gpu = config["instance_group"][0]["kind"] == "KIND_GPU"
            translate = _ctranslate2(on_gpu, weights, settings, tokenizer)
        translate(prompts[:2])  # warm up
    except ValueError as problem:
        raise LabError(f"The runtime refused {changes}: {problem}. Correct `best_of`.") from None
    started = time.perf_counter()
    return len(translate(prompts)) / (time.perf_counter() - started)


def _ctranslate2(
    on_gpu: bool, weights: Path, settings: dict[str, str], tokenizer: Any
) -> Translate:
    import ctranslate2

    translator = ctranslate2.Translator(
        str(weights),
        device="cuda" if on_gpu else "cpu",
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

    return translate


def _in_flight(code: Path, weights: Path, settings: dict[str, str], tokenizer: Any) -> Translate:
    slots, workers = _import(code / "slots.py"), _import(code / "workers.py")
    t5 = slots.T5(weights)
    sizes = [int(settings[key]) for key in ("slots", "max_input_tokens", "max_output_tokens")]
    all_slots = [slots.Slots(t5, *sizes) for _ in os.sched_getaffinity(0)]

    def translate(texts: list[str]) -> list[str]:
        running, sentences, problems = workers.Workers(all_slots), [], list[Exception | None]()
        for text in texts:
            sentences.append(slots.Sentence(tokenizer.encode(text).ids, problems.append))
            running.submit(sentences[-1])
        running.close()
        if problem := next(filter(None, problems), None):
            raise LabError(f"With no server, a line failed: {problem}. Check the texts.")
        return [tokenizer.decode(sentence.answer) for sentence in sentences]

    return translate


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
