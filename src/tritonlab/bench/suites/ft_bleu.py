"""`./lab bench ft-bleu`: BLEU through Triton, from the converted T5, by FT's published method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sacrebleu
from transformers import AutoTokenizer

from tritonlab import LabError, material, weights
from tritonlab.bench.progress import progress
from tritonlab.bench.run import as_table
from tritonlab.server import EmbeddedServer, Endpoint, live
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.server.remote import FT, RemoteServer, shared_url
from tritonlab_tools import repository
from tritonlab_tools.client.calls import call
from tritonlab_tools.samples.workload import Workload

T5, PREFIX = "google-t5/t5-small", "translate English to German: "
ROWS, MAX_OUTPUT_TOKENS = 32, 128


def score_checkpoints(
    workspace: Path, source: Path | None, reference: Path | None, *, quick: bool
) -> Any:
    """A table: the engine at TRITON_FT_URL, or else the reference runtime at sizes 1 and 2."""
    if source is None:
        source, reference = (workspace / f"data/sentences/{name}.txt" for name in ("eng", "deu"))
    if reference is None:
        raise LabError("BLEU needs the German translations of --source. Add --reference.")
    workload = Workload.from_file(source, reference)
    workload = workload.sample(min(8, len(workload.texts))) if quick else workload
    tokenizer = AutoTokenizer.from_pretrained(weights.source_folder(T5))
    labels, rows = [], []

    def score(model: Endpoint) -> None:
        config = live.config(model)
        engine = "FT" if config["backend"] == "fastertransformer" else "CPU reference runtime"
        labels.append(f"{engine}, tp {repository.parameters(config)['tensor_para_size']}")
        print(f"Translating {len(workload.texts):,} lines: {labels[-1]}", flush=True)
        translations = _translate(model, tokenizer, workload.texts)
        bleu = sacrebleu.corpus_bleu(translations, [list(workload.references)], force=True)
        rows.append({"BLEU": bleu.score, "words": bleu.sys_len, "reference words": bleu.ref_len})

    if shared_url(FT):
        score(RemoteServer(shared_url(FT), FT).endpoint("t5"))
        return as_table(rows, labels)
    models = material.ROOT / material.FT_REPOSITORY
    usual = repository.parameters(repository.read_config(models / "t5", "cpu"))
    for tp in ("1", "2"):
        checkpoint = usual["model_checkpoint_path"].replace("/1-gpu", f"/{tp}-gpu")
        weights.prepare(checkpoint)
        with EmbeddedServer(models, config_name="cpu", options=[IMPORT_ONCE]) as server:
            parameters = {"model_checkpoint_path": checkpoint, "tensor_para_size": tp}
            score(server.load("t5", parameters=parameters))
    return as_table(rows, labels)


def _translate(model: Endpoint, tokenizer: Any, texts: Sequence[str]) -> list[str]:
    order = sorted(range(len(texts)), key=lambda i: len(texts[i]))  # less padding, same answers
    translations: dict[int, str] = {}
    with progress(total=len(texts), unit=" lines") as shown:
        for start in range(0, len(order), ROWS):
            chosen = order[start : start + ROWS]
            batch = tokenizer(
                [PREFIX + texts[i] for i in chosen], padding=True, return_tensors="np"
            )
            request = {
                "input_ids": batch.input_ids,
                "sequence_length": batch.attention_mask.sum(axis=1, keepdims=True),
                "max_output_len": np.full((len(chosen), 1), MAX_OUTPUT_TOKENS),
                "runtime_top_k": np.ones((len(chosen), 1)),
            }
            reply = call(model, {name: a.astype(np.uint32) for name, a in request.items()}, 600)
            if reply.status != "OK":
                raise LabError(f"{reply.message.strip()}\nGive one sentence on each line.")
            best = [beams[0] for beams in reply.outputs["output_ids"]]
            decoded = tokenizer.batch_decode(best, skip_special_tokens=True)
            translations |= zip(chosen, decoded, strict=True)
            shown.update(len(chosen))
    return [translations[i] for i in range(len(texts))]
