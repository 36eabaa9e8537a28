"""Greedy decoding for a batch, in which a row stops costing time once it has ended.

transformers' generate() gives the same tokens, but computes every row until the longest has
ended. A GPU hardly notices. On a CPU that is about half of the work.
"""

from typing import Any

import torch


def generate(model: Any, input_ids: Any, attention_mask: Any, limit: int) -> list[list[int]]:
    encoded = model.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
    outputs: list[list[int]] = [[] for _ in input_ids]
    unfinished = outputs
    tokens = torch.full_like(input_ids[:, :1], model.config.decoder_start_token_id)
    cache = None  # what the decoder has worked out about earlier tokens
    for _ in range(limit):
        step = model(
            encoder_outputs=(encoded,),
            attention_mask=attention_mask,
            decoder_input_ids=tokens,
            past_key_values=cache,
            use_cache=True,
        )
        tokens, cache = step.logits.argmax(dim=-1), step.past_key_values
        for output, [token] in zip(unfinished, tokens.tolist(), strict=True):
            output.append(token)
        keep = [i for i, row in enumerate(unfinished) if row[-1] != model.config.eos_token_id]
        if not keep:
            break
        if len(keep) < len(unfinished):
            unfinished = [unfinished[i] for i in keep]
            tokens, encoded, attention_mask = tokens[keep], encoded[keep], attention_mask[keep]
            cache.batch_select_indices(torch.tensor(keep, device=tokens.device))
    return outputs
