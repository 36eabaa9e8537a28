"""The part of llama.h that this model calls.

llama.cpp changes its structures from one build to the next, so these fit one build only.
"""

import ctypes
import sys
from ctypes import POINTER, Structure, c_bool, c_char_p, c_float, c_int8, c_size_t, c_uint32
from ctypes import c_int32 as c_int
from ctypes import c_void_p as pointer
from pathlib import Path
from typing import Any

BUILD = 9222
LOG_ERROR = 4
LogFunction = ctypes.CFUNCTYPE(None, c_int, c_char_p, pointer)


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class ModelParams(Structure):
    _fields_ = fields(
        (pointer, "devices tensor_buft_overrides"),
        (c_int, "n_gpu_layers split_mode main_gpu"),
        (pointer, "tensor_split progress_callback progress_callback_user_data kv_overrides"),
        (c_bool, "vocab_only use_mmap use_direct_io use_mlock check_tensors use_extra_bufts"),
        (c_bool, "no_host no_alloc"),
    )


class ContextParams(Structure):
    _fields_ = fields(
        (c_uint32, "n_ctx n_batch n_ubatch n_seq_max n_rs_seq"),
        (c_int, "n_threads n_threads_batch ctx_type rope_scaling_type pooling_type"),
        (c_int, "attention_type flash_attn_type"),
        (c_float, "rope_freq_base rope_freq_scale yarn_ext_factor yarn_attn_factor"),
        (c_float, "yarn_beta_fast yarn_beta_slow"),
        (c_uint32, "yarn_orig_ctx"),
        (c_float, "defrag_thold"),
        (pointer, "cb_eval cb_eval_user_data"),
        (c_int, "type_k type_v"),
        (pointer, "abort_callback abort_callback_data"),
        (c_bool, "embeddings offload_kqv no_perf op_offload swa_full kv_unified"),
        (pointer, "samplers"),
        (c_size_t, "n_samplers"),
    )


class SamplerParams(Structure):
    _fields_ = fields((c_bool, "no_perf"))


class Batch(Structure):
    _fields_ = fields(
        (c_int, "n_tokens"),
        (POINTER(c_int), "token"),
        (POINTER(c_float), "embd"),
        (POINTER(c_int), "pos n_seq_id"),
        (POINTER(POINTER(c_int)), "seq_id"),
        (POINTER(c_int8), "logits"),
    )


# Each function's name without "llama_": its result, and then its arguments.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "backend_init": (None,),
    "print_system_info": (c_char_p,),
    "log_set": (None, LogFunction, pointer),
    "model_default_params": (ModelParams,),
    "model_load_from_file": (pointer, c_char_p, ModelParams),
    "model_get_vocab": (pointer, pointer),
    "model_n_ctx_train": (c_int, pointer),
    "vocab_n_tokens": (c_int, pointer),
    "vocab_is_eog": (c_bool, pointer, c_int),
    "tokenize": (c_int, pointer, c_char_p, c_int, POINTER(c_int), c_int, c_bool, c_bool),
    "token_to_piece": (c_int, pointer, c_int, c_char_p, c_int, c_int, c_bool),
    "context_default_params": (ContextParams,),
    "init_from_model": (pointer, pointer, ContextParams),
    "batch_init": (Batch, c_int, c_int, c_int),
    "decode": (c_int, pointer, Batch),
    "get_logits_ith": (POINTER(c_float), pointer, c_int),
    "get_memory": (pointer, pointer),
    "memory_seq_rm": (c_bool, pointer, c_int, c_int, c_int),
    "sampler_chain_init": (pointer, SamplerParams),
    "sampler_chain_add": (None, pointer, pointer),
    "sampler_init_penalties": (pointer, c_int, c_float, c_float, c_float),
    "sampler_init_greedy": (pointer,),
    "sampler_init_temp": (pointer, c_float),
    "sampler_init_top_k": (pointer, c_int),
    "sampler_init_top_p": (pointer, c_float, c_size_t),
    "sampler_init_dist": (pointer, c_uint32),
    "sampler_sample": (c_int, pointer, pointer, c_int),
    "sampler_free": (None, pointer),
}


def log_errors(level: int, text: bytes, _: object) -> None:
    if level == LOG_ERROR:
        print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)


LOG_ERRORS = LogFunction(log_errors)  # C keeps only a pointer, so Python must keep the object


def load_library() -> ctypes.CDLL:
    """conda-forge's llama.cpp, from the environment of this Python."""
    environment = Path(sys.base_prefix)
    if not any(environment.glob(f"conda-meta/llama.cpp-{BUILD}-*")):
        raise ValueError(
            f"This model needs llama.cpp {BUILD} in {environment}. Install it with "
            f"`conda install -c conda-forge 'llama.cpp={BUILD}=cpu*'`, or start with ./lab."
        )
    library = ctypes.CDLL(str(environment / "lib/libllama.so"))
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, f"llama_{name}")
        function.restype, function.argtypes = result, arguments
    library.llama_log_set(LOG_ERRORS, None)
    library.llama_backend_init()
    return library
