"""Tiny models of the real classes, and requests in FasterTransformer's form."""

import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel, T5Config, T5ForConditionalGeneration

from tritonlab.engines.fastertransformer.converter import convert

VOCABULARY, POSITIONS, END = 51, 40, 1
_TYPES = {
    "random_seed": np.uint64,
    "is_return_log_probs": bool,
    "is_return_context_embeddings": bool,
    "stop_words_list": np.int32,
    "bad_words_list": np.int32,
    "ia3_tasks": np.int32,
}
_FLOATS = ("temperature", "top_p", "penalty", "rate")


def tiny(kind, **changes):
    torch.manual_seed(0)
    common = {"vocab_size": VOCABULARY, "eos_token_id": END, **changes}
    if kind == "gpt":
        sizes = {"n_embd": 24, "n_head": 6, "n_layer": 2, "n_inner": 36, "n_positions": POSITIONS}
        model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=END, **common))
    else:
        sizes = {"d_model": 16, "d_kv": 4, "num_heads": 6, "d_ff": 36, "num_layers": 2}
        if kind == "gated":
            common |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config = T5Config(**sizes, num_decoder_layers=3, decoder_start_token_id=0, **common)
        model = T5ForConditionalGeneration(config)
        if kind == "gated":
            model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    for parameter in model.parameters():  # biases and norms too, or mixing them up would not show
        torch.nn.init.normal_(parameter, std=0.6)
    return model.eval()


def checkpoint(model, folder, **options):
    model.save_pretrained(folder / "source")
    return convert(folder / "source", folder / "out", name="tiny", **options)


def request(kind, prompts, steps=8, **settings):
    """Each setting is one value for all rows, or a list with one for each."""
    width = max(map(len, prompts))
    is_gpt = kind == "gpt"
    settings = {
        "input_lengths" if is_gpt else "sequence_length": [len(p) for p in prompts],
        "request_output_len" if is_gpt else "max_output_len": steps,
        **settings,
    }
    tensors = {"input_ids": np.array([p + [END] * (width - len(p)) for p in prompts], np.uint32)}
    for name, value in settings.items():
        is_float = name != "top_p_reset_ids" and any(part in name for part in _FLOATS)
        rows = value if isinstance(value, list) else [value] * len(prompts)
        array = np.array(rows, _TYPES.get(name, np.float32 if is_float else np.uint32))
        tensors[name] = array if name.endswith("_list") else array[:, None]
    return tensors


def word_list(words, width=8):
    ids = [token for word in words for token in word]
    ends = np.cumsum([len(word) for word in words], dtype=int).tolist()
    return [ids + [0] * (width - len(ids)), ends + [-1] * (width - len(ends))]
