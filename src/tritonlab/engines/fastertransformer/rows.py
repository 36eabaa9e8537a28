"""Read FT's input tensors into one `Row` for each prompt, or say what is wrong with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_T5_TOKENS, MAX_BEAMS, MAX_LIST_WIDTH = 1024, 16, 1024
_UNSUPPORTED = (
    "top_p_decay",
    "top_p_min",
    "top_p_reset_ids",
    "prompt_learning_task_name_ids",
    "request_prompt_embedding",
    "request_prompt_lengths",
    "request_prompt_type",
    "ia3_tasks",
)
_ONLY_ZERO = ("beam_search_diversity_rate", "is_return_context_embeddings")  # clients send zeros


@dataclass(frozen=True)
class Row:
    prompt: list[int]
    max_new_tokens: int
    start_id: int
    end_id: int
    beam_width: int
    top_k: int
    top_p: float
    temperature: float
    len_penalty: float
    repetition_penalty: float
    seed: int
    stop_words: list[list[int]]
    bad_words: list[list[int]]


def read_rows(tensors: Mapping[str, Any], config: Any) -> list[Row]:
    """Raises ValueError, with a message that starts with the input's name."""
    for name, tensor in tensors.items():
        if name in _UNSUPPORTED or (name in _ONLY_ZERO and tensor.any()):
            raise ValueError(unsupported(name))
    count, width = tensors["input_ids"].shape
    last_id, is_t5 = config.vocab_size - 1, config.is_encoder_decoder
    limit = MAX_T5_TOKENS if is_t5 else config.n_positions
    if width > limit:
        raise ValueError(f"input_ids is {width} tokens wide; the limit is {limit}")

    def column(name: str, kind: str, low: float, high: float, default: Any = None) -> list[Any]:
        values = (
            _read_as(tensors[name], name, kind, count) if name in tensors else [default] * count
        )
        for value in values:
            if not low <= value <= high:
                raise ValueError(f"{name} is {value:g}; it must be from {low:g} to {high:g}")
        return values

    if is_t5:
        lengths = column("sequence_length", "uint32", 1, width)
        new_tokens = column("max_output_len", "uint32", 1, limit)
        _require_all_equal("max_output_len", new_tokens)
    else:
        lengths = column("input_lengths", "uint32", 1, width)
        new_tokens = column("request_output_len", "uint32", 1, limit - width)
    prompts = [ids[:n].tolist() for ids, n in zip(tensors["input_ids"], lengths, strict=True)]
    require_known("input_ids", prompts, last_id)
    beam_widths = column("beam_width", "uint32", 1, MAX_BEAMS, 1)
    _require_all_equal("beam_width", beam_widths)

    start_id = config.decoder_start_token_id if is_t5 else config.bos_token_id
    columns = [
        prompts,
        new_tokens,
        column("start_id", "uint32", 0, last_id, start_id),
        column("end_id", "uint32", 0, last_id, config.eos_token_id),
        beam_widths,
        column("runtime_top_k", "uint32", 0, 1024, 0),
        column("runtime_top_p", "float32", 0, 1, 0.0),
        column("temperature", "float32", 0, 100, 1.0),
        column("len_penalty", "float32", -10, 10, 0.0),
        column("repetition_penalty", "float32", 0.001, 100, 1.0),
        column("random_seed", "uint64", 0, 2**64, 0),
        read_word_lists(tensors, "stop_words_list", count, last_id),
        read_word_lists(tensors, "bad_words_list", count, last_id),
    ]
    return [Row(*values) for values in zip(*columns, strict=True)]


def _read_as(tensor: Any, name: str, kind: str, count: int) -> list[Any]:
    """Like FT, take the bytes as the type that it expects, whatever the config declared."""
    if tensor.size != count:
        raise ValueError(f"{name} has {tensor.size} values for {count} rows; send one for each")
    # Past the end of a narrower type, FT reads whatever is in memory. Here that is zeros.
    memory = tensor.tobytes().ljust(count * np.dtype(kind).itemsize, b"\0")
    return list(np.frombuffer(memory, kind, count).tolist())


def read_words(name: str, ids: list[int], ends: list[int]) -> list[list[int]]:
    """FT's form of a list of words: all their tokens, and where each word ends, padded with -1."""
    words: list[list[int]] = []
    start = 0
    for position, end in enumerate(ends):
        if end < 0:
            continue
        if len(words) != position or not start < end <= len(ids):
            raise ValueError(
                f"{name} has the offset {end} in place {position}. Its second row must hold where "
                f"each word ends in the first, rising from 1 to at most {len(ids)}, and then -1s"
            )
        words.append(ids[start:end])
        start = end
    return words


def read_word_lists(
    tensors: Mapping[str, Any], name: str, count: int, last_id: int
) -> list[list[list[int]]]:
    if name not in tensors:
        return [[] for _ in range(count)]
    if (width := tensors[name].shape[-1]) > MAX_LIST_WIDTH:
        raise ValueError(f"{name} is {width} wide; the limit is {MAX_LIST_WIDTH}")
    lists = [read_words(name, ids, ends) for ids, ends in tensors[name].tolist()]
    for words in lists:
        require_known(name, words, last_id)
    return lists


def require_known(name: str, sequences: list[list[int]], last_id: int) -> None:
    for token in (token for tokens in sequences for token in tokens):
        if not 0 <= token <= last_id:
            raise ValueError(f"{name} holds the token {token}; the model's are 0 to {last_id}")


def unsupported(name: str) -> str:
    return f"{name} is not supported by the CPU reference runtime; leave it out"


def _require_all_equal(name: str, values: list[int]) -> None:
    if len(set(values)) > 1:
        raise ValueError(f"{name} differs between rows, and FT would use the first; send one value")
