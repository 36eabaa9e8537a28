"""How much memory a KV cache takes, from a Hugging Face config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab_tools.files import read_json

BYTES_PER_VALUE = {"float32": 4, "float16": 2, "bfloat16": 2, "fp8": 1, "int8": 1}
MAX_CONFIG_BYTES = 1_000_000
# Their caches are not keys and values for every token in every layer.
_OTHER_CACHES = ("kv_lora_rank", "is_encoder_decoder", "state_size", "mamba_d_state")


def kv_bytes_per_token(
    config: str | Path | Mapping[str, Any], dtype: str = "float16", tp: int = 1
) -> int:
    """What one token takes on each of `tp` GPUs. `config` is a config.json, or its content."""
    layers, heads, head_size = attention_shape(config)
    if str(dtype).lower() not in BYTES_PER_VALUE:
        raise LabError(f"dtype is {dtype!r}. Use one of: {', '.join(BYTES_PER_VALUE)}.")
    if type(tp) is not int or tp < 1 or (heads % tp and tp % heads):
        raise LabError(f"{heads} KV heads cannot be shared evenly by {tp!r} GPUs. Change tp.")
    heads_per_gpu = max(heads // tp, 1)  # with more GPUs than heads, each head is copied
    return 2 * layers * heads_per_gpu * head_size * BYTES_PER_VALUE[dtype.lower()]


def attention_shape(config: str | Path | Mapping[str, Any]) -> tuple[int, int, int]:
    """The number of layers, the number of KV heads, and the size of a head."""
    if not isinstance(config, Mapping):
        path = Path(config, "config.json") if Path(config).is_dir() else config
        config = read_json(path, MAX_CONFIG_BYTES)
    values = config["text_config"] if isinstance(config.get("text_config"), dict) else config
    if other := next((key for key in _OTHER_CACHES if values.get(key)), None):
        raise LabError(f"This config has {other}, so the formula does not hold. Measure its cache.")

    def number(*keys: str, default: int | None = None) -> int:
        value = next((values[key] for key in keys if values.get(key) is not None), default)
        if type(value) is not int or value < 1:
            raise LabError(f"The config has no whole number for {keys[0]}. Is it a model's config?")
        return value

    heads = number("num_attention_heads", "n_head")
    if values.get("multi_query") and not values.get("new_decoder_architecture"):
        kv_heads = 1
    else:
        kv_heads = number("num_key_value_heads", "num_kv_heads", default=heads)
    head_size = number("head_dim", default=number("hidden_size", "n_embd") // heads)
    return number("num_hidden_layers", "n_layer"), kv_heads, head_size
