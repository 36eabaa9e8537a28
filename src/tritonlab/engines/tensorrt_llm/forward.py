"""One forward pass for a whole batch, over a KV cache that is cut into blocks.

The batch has no padding: the tokens of all its jobs stand in one row. Only attention has to tell
them apart, so that is the one part of transformers' model that is replaced.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AutoConfig, AutoModelForCausalLM

from tritonlab import LabError
from tritonlab.engines.tensorrt_llm.jobs import Job

MODEL_TYPES = ("llama", "phi", "gpt2")  # those with plain attention, which the tests cover


@dataclass(frozen=True)
class Step:
    pool: Any  # [layers, keys and values, slots, heads, head size]; a slot holds one token
    new_slots: Any  # where each token of this step goes
    spans: list[tuple[int, int]]  # for each job: its tokens' places in the row,
    slots: list[Any]  # and the slots of all its tokens so far


def paged_attention(
    layer: Any, query: Any, key: Any, value: Any, mask: None, *, step: Step, **options: Any
) -> tuple[Any, None]:
    cache = step.pool[layer.layer_idx]
    cache[:, step.new_slots] = torch.cat([key, value]).transpose(1, 2)
    results = []
    for (start, end), slots in zip(step.spans, step.slots, strict=True):
        keys, values = cache.index_select(1, slots).transpose(1, 2).split(1)
        results.append(
            scaled_dot_product_attention(
                query[:, :, start:end],
                keys,
                values,
                is_causal=end - start > 1,  # within a prompt, no token may see a later one
                scale=options.get("scaling"),
                enable_gqa=True,
            )
        )
    return torch.cat(results, dim=2).transpose(1, 2), None


AttentionInterface.register("tritonlab", paged_attention)


class PagedModel:
    def __init__(self, folder: Path, blocks: int, tokens_per_block: int) -> None:
        self.config = config = AutoConfig.from_pretrained(folder)
        if config.model_type not in MODEL_TYPES:
            raise LabError(
                f"The CPU reference runtime cannot run a model of type {config.model_type!r}. "
                f"Set `weights` to one of these types: {', '.join(MODEL_TYPES)}."
            )
        self._model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="tritonlab"
        )
        self._tokens_per_block = tokens_per_block
        # Not from kv_cache.py, so that this allocation is a check on that formula.
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self.pool = torch.empty(config.num_hidden_layers, 2, blocks * tokens_per_block, heads, size)

    def next_logits(self, batch: list[Job]) -> Any:
        """A new job feeds in its whole prompt. Every other feeds in just its last token."""
        fed = [job.written[-1:] or job.prompt for job in batch]
        slots = [self._slots(job) for job in batch]
        ends = list(accumulate(map(len, fed)))
        positions = [
            torch.arange(job.length - len(tokens), job.length)
            for job, tokens in zip(batch, fed, strict=True)
        ]
        new_slots = torch.cat([own[at] for own, at in zip(slots, positions, strict=True)])
        with torch.inference_mode():
            return self._model(
                input_ids=torch.tensor([[token for tokens in fed for token in tokens]]),
                position_ids=torch.cat(positions)[None],
                logits_to_keep=torch.tensor(ends) - 1,
                use_cache=False,
                step=Step(self.pool, new_slots, list(pairwise([0, *ends])), slots),
            ).logits[0]

    def _slots(self, job: Job) -> Any:
        starts = torch.tensor(job.blocks)[:, None] * self._tokens_per_block
        return (starts + torch.arange(self._tokens_per_block)).ravel()[: job.length]
