"""Write a Hugging Face T5 as two ONNX graphs: `python graph.py SOURCE int8|float32 FOLDER`.

encoder.onnx reads one sentence. decoder.onnx is one step: the next token for each of many.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from layers import MICROSOFT, Graph
from transformers import AutoTokenizer, T5ForConditionalGeneration

INT8_STEP = np.float32([1 / 127])
INT8_CACHE = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": 8}


def encoder(t5: Any, graph: Graph) -> None:
    """From a sentence to the keys and values that each of the decoder's layers will read."""
    heads = t5.config.num_heads
    hidden = graph.input("embeddings", np.float32, [1, "length", t5.config.d_model])
    length = graph.op("Shape", hidden, start=1, end=2)
    places = graph.op("Reshape", count_to(graph, length), [1, -1, 1])
    bias = position_bias(graph, t5.encoder, places, length)
    for block in t5.encoder.block:
        first, last = block.layer
        parts = graph.split(project(graph, hidden, first), 3)
        # T5 does not divide its scores by the square root of a head's size, so the scale is 1.
        seen = graph.op("Attention", *parts, bias, q_num_heads=heads, kv_num_heads=heads, scale=1.0)
        hidden = graph.op("Add", hidden, graph.linear(seen, first.SelfAttention.o))
        hidden = graph.op("Add", hidden, feed_forward(graph, hidden, last))
    readers = [block.layer[1].EncDecAttention for block in t5.decoder.block]
    matrices = [matrix for reader in readers for matrix in (reader.k, reader.v)]
    packed = graph.linear(graph.norm(hidden, t5.encoder.final_layer_norm), *matrices)
    # Every step reads all of these, so it pays to keep them small.
    packed, scales = graph.scale_down(packed, axis=1)
    if graph.int8:
        packed = graph.op("QuantizeLinear", packed, INT8_STEP, np.int8([0]))
    graph.output("source", graph.op("Reshape", packed, [-1, len(matrices), heads, t5.config.d_kv]))
    graph.output("source_scales", scales)


def decoder(t5: Any, graph: Graph) -> None:
    """From each row's last token to a score for every token that could follow it."""
    hidden = graph.input("embeddings", np.float32, ["rows", 1, t5.config.d_model])
    # Each row has lengths of its own. That is what lets a new sentence join the older ones.
    source, answer = (lengths(graph, name) for name in ("source_end", "answer_end"))
    places = graph.op("Reshape", graph.int64("answer_end"), [-1, 1, 1])
    bias = position_bias(graph, t5.decoder, places, answer[1])
    all_scales = graph.input("source_scales", np.float32, ["rows", 1, "scales"])
    scales = graph.split(all_scales, 2 * len(t5.decoder.block))
    for layer, block in enumerate(t5.decoder.block):
        first, second, last = block.layer
        new = [project(graph, hidden, first), "", ""]
        seen = attend(t5, graph, "answer", layer, new, answer, bias=bias)
        hidden = graph.op("Add", hidden, graph.linear(seen, first.SelfAttention.o))

        query = graph.linear(graph.norm(hidden, second.layer_norm), second.EncDecAttention.q)
        nothing = graph.op("Slice", query, [0], [0], [1])  # the source gains no keys or values
        new = [graph.op("Mul", query, scales[2 * layer]), nothing, nothing]
        seen = attend(t5, graph, "source", layer, new, source, int8=graph.int8)
        seen = graph.op("Mul", seen, scales[2 * layer + 1])
        hidden = graph.op("Add", hidden, graph.linear(seen, second.EncDecAttention.o))
        hidden = graph.op("Add", hidden, feed_forward(graph, hidden, last))
    normal = graph.norm(hidden, t5.decoder.final_layer_norm)
    graph.output("scores", graph.linear(normal, t5.lm_head))


def lengths(graph: Graph, name: str) -> list[str]:
    """An input with each row's last place in a cache; and the longest row's length."""
    ends = graph.input(name, np.int32, ["rows"])
    return [ends, graph.op("Add", graph.op("ReduceMax", ends), np.int32(1))]


def attend(
    t5: Any,
    graph: Graph,
    cache: str,
    layer: int,
    new: list[str],
    row_lengths: list[str],
    bias: str = "",
    int8: bool = False,
) -> str:
    """Add the `new` keys and values to a cache, and let the new query look at all of it."""
    heads = t5.config.num_heads
    kind, shape = np.int8 if int8 else np.float32, ["rows", heads, f"{cache}_room", t5.config.d_kv]
    past = [graph.input(f"{cache}{2 * layer + n}", kind, shape) for n in (0, 1)]  # keys, values
    inputs: list[Any] = [*new, *past, *row_lengths, "", "", "", bias]
    options = {"num_heads": heads, "kv_num_heads": heads, "scale": 1.0, "domain": MICROSOFT}
    if int8:
        inputs, options = [*inputs, "", INT8_STEP, INT8_STEP], options | INT8_CACHE
    names = [graph.new_name(), *(f"{name}_after" for name in past)]
    seen, *after = graph.node("GroupQueryAttention", inputs, names, **options)
    for name in after:
        graph.output(name)
    return seen


def project(graph: Graph, hidden: str, layer: Any) -> str:
    """Queries, keys and values, side by side."""
    attention = layer.SelfAttention
    return graph.linear(graph.norm(hidden, layer.layer_norm), attention.q, attention.k, attention.v)


def feed_forward(graph: Graph, hidden: str, layer: Any) -> str:
    normal, dense = graph.norm(hidden, layer.layer_norm), layer.DenseReluDense
    if hasattr(dense, "wi"):
        return graph.linear(graph.linear(normal, dense.wi), dense.wo, relu_first=True)
    gate = graph.op("FastGelu", graph.linear(normal, dense.wi_0), domain=MICROSOFT)  # as in Flan
    return graph.linear(graph.op("Mul", gate, graph.linear(normal, dense.wi_1)), dense.wo)


def position_bias(graph: Graph, stack: Any, query_places: str, key_count: str) -> str:
    """T5 adds a number to each attention score, by how far the key is from the query."""
    attention = stack.block[0].layer[0].SelfAttention
    far = attention.relative_attention_max_distance  # all that are further get the same number
    by_distance = attention.compute_bias(far + 1, 2 * far + 1)[0, :, far].T.numpy()
    distances = graph.op("Sub", count_to(graph, key_count), query_places)
    rows = graph.op("Add", graph.op("Clip", distances, -far, far), far)
    return graph.op("Transpose", graph.op("Gather", by_distance, rows), perm=[0, 3, 1, 2])


def count_to(graph: Graph, end: str) -> str:
    return graph.op("Range", 0, graph.op("Squeeze", graph.int64(end)), 1)


def even_out(head: Any, norm: Any) -> None:
    """Prepare the last matrix for rounding. Neither change alters which token scores best.

    A few of its inputs are huge, and would leave only a step or two of 8 bits for the others.
    """
    matrix = head.weight - head.weight.mean(dim=0)
    factors = (matrix.std(dim=0) / norm.weight.abs().clamp(min=1e-4)).sqrt()
    norm.weight *= factors
    head.weight = torch.nn.Parameter(matrix / factors, requires_grad=False)


def build(source: str, number_type: str, folder: Path) -> None:
    t5 = T5ForConditionalGeneration.from_pretrained(source, dtype=torch.float32)
    if (kind := t5.config.feed_forward_proj) not in ("relu", "gated-gelu"):
        raise SystemExit(f"{source} has {kind} layers. Choose a T5 with relu or gated-gelu.")
    t5.requires_grad_(False)
    even_out(t5.lm_head, t5.decoder.final_layer_norm)
    folder.mkdir(parents=True, exist_ok=True)
    for half in (encoder, decoder):
        graph = Graph(int8=number_type == "int8")
        half(t5, graph)
        graph.save(folder / f"{half.__name__}.onnx")
    np.save(folder / "embeddings.npy", t5.shared.weight.numpy())  # one copy, for both graphs
    t5.config.to_json_file(folder / "config.json", use_diff=False)
    AutoTokenizer.from_pretrained(source).backend_tokenizer.save(f"{folder}/tokenizer.json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a Hugging Face model's id, or its folder")
    parser.add_argument("number_type", choices=["int8", "float32"])
    parser.add_argument("folder", type=Path)
    build(**vars(parser.parse_args()))
