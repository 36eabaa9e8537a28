"""Read TensorRT-LLM's input tensors into one `Job` for each row, or say what is wrong with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from tritonlab.engines.fastertransformer.rows import read_word_lists, require_known
from tritonlab.engines.fastertransformer.rows import unsupported as unsupported  # for model files

_SUPPORTED = {
    *("input_ids", "input_lengths", "request_output_len", "end_id", "pad_id", "min_length"),
    *("runtime_top_k", "runtime_top_p", "temperature", "random_seed"),
    *("repetition_penalty", "presence_penalty", "frequency_penalty"),
    *("stop_words_list", "bad_words_list", "streaming", "exclude_input_in_output", "stop"),
    *("return_num_input_tokens", "return_num_output_tokens"),
    "len_penalty",  # it only ranks beams, so with one beam the real engine ignores it too
}
# Clients send these whether they use them or not.
_ONLY_AS = {
    **dict.fromkeys(("beam_width", "num_return_sequences"), 1),
    **dict.fromkeys(("return_log_probs", "return_kv_cache_reuse_stats"), 0),
    **dict.fromkeys(("return_context_logits", "return_generation_logits"), 0),
}
# Upstream's preprocessing gives these one value a row, even for a model that has no encoder.
_FILLED_IN = ("decoder_input_ids", "decoder_input_lengths")
_FRONT_NAMES = {
    "request_output_len": "max_tokens",
    "runtime_top_k": "top_k",
    "runtime_top_p": "top_p",
}
# What later releases of the backend, and other engines, call a setting.
_ELSEWHERE = (
    *("seed", "min_tokens", "min_p", "max_new_tokens", "do_sample", "n", "num_beams", "logprobs"),
    *("ignore_eos", "sampling_parameters", "guided_decoding_guide", "guided_decoding_guide_type"),
)
_MOST = 2**31


@dataclass(eq=False)
class Job:
    """One prompt, from its arrival to its last token."""

    prompt: list[int]
    max_new_tokens: int
    end_id: int = -1
    min_new_tokens: int = 0
    top_k: int = 0
    top_p: float = 0
    temperature: float = 1
    seed: int = 0
    repetition_penalty: float = 1
    presence_penalty: float = 0
    frequency_penalty: float = 0
    stop_words: list[list[int]] = field(default_factory=list)
    bad_words: list[list[int]] = field(default_factory=list)
    streaming: bool = False
    exclude_input: bool = False

    written: list[int] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)  # its places in the KV cache, in order
    finished: bool = False

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.written)

    @property
    def full_length(self) -> int:
        return len(self.prompt) + self.max_new_tokens

    def add(self, token: int) -> None:
        """As in the real engine, an answer keeps its stop word, but not its end token."""
        if token != self.end_id:
            self.written.append(token)
        self.finished = (
            token == self.end_id
            or len(self.written) == self.max_new_tokens
            or any(self.written[-len(word) :] == word for word in self.stop_words)
        )


def refuse_settings(parameters: Iterable[str]) -> None:
    """/generate makes a request parameter of each key that is not an input, and says nothing."""
    settings = [*_SUPPORTED, *_ONLY_AS, *_FRONT_NAMES.values(), *_ELSEWHERE, "stream", "stop_words"]
    for name in parameters:
        if name.startswith("return_") or get_close_matches(name.lower(), settings, cutoff=0.85):
            raise ValueError(
                f"{name} came as a request parameter, which this model would ignore. "
                "Settings are inputs: check the name in its config, or leave it out"
            )


def read_jobs(tensors: Mapping[str, Any], vocabulary: int, exclude_input: bool) -> list[Job]:
    """Raises ValueError, with a message that starts with the input's name."""
    for name, tensor in tensors.items():
        if name in _FILLED_IN and tensor.size == len(tensor):
            continue
        if name in _ONLY_AS and (tensor != _ONLY_AS[name]).any():
            raise ValueError(
                f"{name} can only be {_ONLY_AS[name]} on the CPU reference runtime; leave it out"
            )
        if name not in _SUPPORTED and name not in _ONLY_AS and tensor.size:
            raise ValueError(unsupported(name))
    if "input_ids" not in tensors:
        raise ValueError("input_ids is missing; send the prompt's tokens")
    count, width = tensors["input_ids"].shape

    def column(name: str, low: float, high: float, default: Any = None) -> list[Any]:
        values = tensors[name].ravel().tolist() if name in tensors else [default] * count
        for value in values:
            if not low <= value <= high:
                label = f"{name} ({_FRONT_NAMES[name]})" if name in _FRONT_NAMES else name
                raise ValueError(f"{label} is {value:g}; it must be from {low:,} to {high:,}")
        return list(values)

    lengths = column("input_lengths", 0, width)
    prompts = [ids[:n].tolist() for ids, n in zip(tensors["input_ids"], lengths, strict=True)]
    require_known("input_ids", prompts, vocabulary - 1)
    columns = [
        prompts,
        column("request_output_len", 1, _MOST),
        column("end_id", -1, vocabulary - 1, -1),
        column("min_length", 0, _MOST, 1),  # an instruct model may end a bare prompt at once
        column("runtime_top_k", 0, _MOST, 0),
        column("runtime_top_p", 0, 1, 0),
        column("temperature", 0, 100, 1),
        column("random_seed", 0, 2**64, 0),
        column("repetition_penalty", 0.001, 100, 1),
        column("presence_penalty", -100, 100, 0),
        column("frequency_penalty", -100, 100, 0),
        read_word_lists(tensors, "stop_words_list", count, vocabulary - 1),
        read_word_lists(tensors, "bad_words_list", count, vocabulary - 1),
        column("streaming", 0, 1, False),
        column("exclude_input_in_output", 0, 1, exclude_input),
    ]
    return [Job(*values) for values in zip(*columns, strict=True)]
