"""Translate between a transformers config and FT's config.ini, in both directions."""

from typing import Any

from transformers import GPT2Config, T5Config

from tritonlab import LabError
from tritonlab_tools.engines.fastertransformer import ini as config_ini
from tritonlab_tools.engines.fastertransformer.ini import BUCKETS, T5_ACTIVATIONS, Ini

# What FT has built in, and config.ini cannot say.
_BUILT_IN: dict[str, dict[str, tuple[object, ...]]] = {
    "t5": {
        "relative_attention_max_distance": (128,),
        "layer_norm_epsilon": (1e-6,),
        "feed_forward_proj": T5_ACTIVATIONS,
    },
    "gpt2": {
        "activation_function": ("gelu_new", "gelu_fast", "gelu_pytorch_tanh"),
        "scale_attn_weights": (True,),
        "scale_attn_by_inverse_layer_idx": (False,),
        "add_cross_attention": (False,),
        "tie_word_embeddings": (True,),
    },
}
# FT's further options, with the only value that the reference runtime has.
_PLAIN = {
    "t5_with_bias": "false",
    "position_embedding_type": "relative",
    "ia3_num_tasks": "0",
    "adapter_inter_size": "0",
    "num_tasks": "0",
    "layernorm_type": "pre_layernorm",
    "activation_type": "gelu",
    "has_positional_encoding": "true",
    "has_pre_decoder_layernorm": "false",
    "has_post_decoder_layernorm": "true",
    "use_attention_linear_bias": "false",
    "has_adapters": "false",
}
_T5_SIZES = ("num_heads", "d_kv", "d_model", "d_ff", "vocab_size")
_SAME = {"0": "false", "no": "false", "off": "false", "1": "true", "yes": "true", "on": "true"}


def to_ini(config: Any, name: str, dtype: str) -> Ini:
    if config.model_type not in _BUILT_IN:
        raise LabError(
            f"{name} is a {config.model_type!r} model. Name a T5 or a GPT-2; "
            "FT's own repository has converters for some other kinds."
        )
    for key, allowed in _BUILT_IN[config.model_type].items():
        if getattr(config, key) not in allowed:
            raise LabError(
                f"{name} has {key} {getattr(config, key)!r}, and FT can only run "
                f"{' or '.join(map(repr, allowed))}. Choose another model."
            )
    sections = _t5_sections(config, name) if config.model_type == "t5" else _gpt(config, name)
    ini = {title: {key: str(value) for key, value in s.items()} for title, s in sections.items()}
    for title in config_ini.model_sections(ini):
        ini[title]["weight_data_type"] = dtype
    return ini


def _t5_sections(config: Any, name: str) -> dict[str, dict[str, object]]:
    both = {key: getattr(config, key) for key in _T5_SIZES}
    both[BUCKETS] = config.relative_attention_num_buckets
    return {
        "encoder": {
            "_name_or_path": name,
            "num_layers": config.num_layers,
            **both,
            "feed_forward_proj": config.feed_forward_proj,
        },
        "decoder": {
            "num_layers": config.num_decoder_layers,
            **both,
            "decoder_start_token_id": getattr(config, "decoder_start_token_id", 0),
            "eos_token_id": config.eos_token_id,
            # transformers 5 calls every T5 tied, and keeps the truth under this name.
            "tie_word_embeddings": config.scale_decoder_outputs,
        },
        "structure": {
            "t5_with_bias": False,
            "use_gated_activation": config.is_gated_act,
            "position_embedding_type": "relative",
        },
    }


def _gpt(config: Any, name: str) -> dict[str, dict[str, object]]:
    section = {
        "model_name": name,
        "head_num": config.n_head,
        "size_per_head": config.n_embd // config.n_head,
        "inter_size": config.n_inner or 4 * config.n_embd,
        "max_pos_seq_len": config.n_positions,
        "num_layer": config.n_layer,
        "vocab_size": config.vocab_size,
        "start_id": config.bos_token_id,
        "end_id": config.eos_token_id,
        "layernorm_eps": config.layer_norm_epsilon,  # left out, FT would take 1e-6
    }
    return {"gpt": section}


def from_ini(ini: Ini) -> Any:
    """The transformers config for a config.ini that has passed validation."""
    for title, section in ini.items():
        for key, plain in _PLAIN.items():
            value = section.get(key, plain).lower()
            if _SAME.get(value, value) != _SAME.get(plain, plain):
                raise LabError(
                    f"config.ini has {key} = {section[key][:40]} in [{title}], which the CPU "
                    "reference runtime does not support. Serve this checkpoint with FT itself."
                )
    return _gpt_config(ini["gpt"]) if "gpt" in ini else _t5_config(ini)


def _t5_config(ini: Ini) -> Any:
    encoder, decoder = ini["encoder"], ini["decoder"]
    for key in config_ini.SIZES["encoder"]:
        if key != "num_layers" and int(encoder[key]) != int(decoder[key]):
            raise LabError(
                f"config.ini gives [encoder] and [decoder] a different {key}, which the CPU "
                "reference runtime does not support. Convert the model again."
            )
    return T5Config(
        **{key: int(encoder[key]) for key in (*_T5_SIZES, "num_layers")},
        num_decoder_layers=int(decoder["num_layers"]),
        relative_attention_num_buckets=int(encoder[BUCKETS]),
        feed_forward_proj=encoder["feed_forward_proj"],
        decoder_start_token_id=int(decoder["decoder_start_token_id"]),
        eos_token_id=int(decoder["eos_token_id"]),
        tie_word_embeddings=config_ini.flag(ini, "decoder", "tie_word_embeddings", True),
    )


def _gpt_config(section: dict[str, str]) -> Any:
    try:
        epsilon = float(section.get("layernorm_eps", "1e-6"))
    except ValueError:
        raise LabError("config.ini: layernorm_eps is not a number. GPT-2 has 1e-5.") from None
    return GPT2Config(
        n_head=int(section["head_num"]),
        n_embd=int(section["head_num"]) * int(section["size_per_head"]),
        n_inner=int(section["inter_size"]),
        n_positions=int(section["max_pos_seq_len"]),
        n_layer=int(section["num_layer"]),
        vocab_size=int(section["vocab_size"]),
        bos_token_id=int(section["start_id"]),
        eos_token_id=int(section["end_id"]),
        layer_norm_epsilon=epsilon,
    )
