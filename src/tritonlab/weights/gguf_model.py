"""Convert a SmolLM2 model for llama.cpp: `python -m ... SOURCE NUMBER_TYPE FOLDER`.

Upstream's convert_hf_to_gguf.py knows every architecture, but conda-forge does not ship it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
from safetensors.torch import load_file


def write_gguf(source: Path, number_type: str, target: Path) -> None:
    """`number_type` is that of the matrices: F16 or Q8_0."""
    config, tokenizer = (
        json.loads((source / name).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    if config["model_type"] != "llama" or config["vocab_size"] != 49152:
        sys.exit(
            "tritonlab: The course converts only SmolLM2 models to GGUF. Make the file with "
            "llama.cpp's convert_hf_to_gguf.py, and give its path as `weights`."
        )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{number_type}"])
    _add_sizes(writer, config)
    _add_tokenizer(writer, tokenizer)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(source / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Rotary positions turn pairs of numbers. transformers keeps a pair half a head apart,
            # and llama.cpp side by side.
            tensor = tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType[number_type if tensor.ndim == 2 else "F32"]
        numbers = gguf.quantize(tensor.float().numpy(), kind)
        new_name = names[name.removesuffix(".weight")]
        writer.add_tensor(f"{new_name}.weight", numbers, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")  # how a text is split before its bytes are merged
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)


if __name__ == "__main__":
    source, number_type, folder = sys.argv[1:]
    write_gguf(Path(source), number_type.upper(), Path(folder, "model.gguf"))
