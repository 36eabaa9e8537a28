"""Build an ONNX graph one operator at a time, with its matrices in float32 or in integers."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"  # the operators that ONNX Runtime adds to the standard ones
# Seven bits, not eight. A processor with AVX2 but no VNNI adds two products in 16 bits, which
# hold up to 32,767. 2 * 255 * 63 fits; 2 * 255 * 127 would be cut off, with no error.
LARGEST_WEIGHT = 63
TINY = np.float32(1e-12)  # so that a row of zeros is never divided by zero


class Graph:
    """Each method adds operators, and returns the name of the tensor that they make."""

    def __init__(self, int8: bool) -> None:
        self.int8, self.numbers = int8, count()
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT, 1)]
        empty = helper.make_graph([], "t5", [], [])
        self.model = helper.make_model(empty, opset_imports=opsets, ir_version=11)

    def linear(self, rows: str, *layers: Any, relu_first: bool = False) -> str:
        """Multiply by the matrices of these PyTorch layers, laid side by side."""
        matrix = np.concatenate([layer.weight.numpy() for layer in layers]).T
        if not self.int8:
            return self.op("MatMul", self.op("Relu", rows) if relu_first else rows, matrix)
        column_scales = np.abs(matrix).max(axis=0).clip(TINY) / LARGEST_WEIGHT
        weights = np.round(matrix / column_scales).astype(np.int8)

        # One scale for each row, not one for the batch: no answer may depend on its neighbours.
        scaled, row_scales = self.scale_down(rows, axis=-1, signed=not relu_first)
        # Rounding to 0..255 turns all negative numbers into 0, so that is a ReLU for free.
        steps, zero = (255, np.uint8(0)) if relu_first else (127, np.uint8(128))
        rounded = self.op("QuantizeLinear", scaled, np.float32(1 / steps), zero)
        inputs = [rounded, weights, row_scales, column_scales / steps, zero]
        return self.op("MatMulIntegerToFloat", *inputs, domain=MICROSOFT)

    def scale_down(self, numbers: str, axis: int, signed: bool = True) -> tuple[str, str]:
        """Divide by the largest along an axis. Returns the results, and those largest numbers."""
        sizes = self.op("Abs", numbers) if signed else numbers
        largest = self.op("Max", self.op("ReduceMax", sizes, [axis]), TINY)
        return self.op("Div", numbers, largest), largest

    def split(self, packed: str, parts: int) -> list[str]:
        names = [self.new_name() for _ in range(parts)]
        return self.node("Split", [packed], names, axis=-1, num_outputs=parts)

    def norm(self, rows: str, layer: Any) -> str:
        weights = layer.weight.numpy()
        return self.op("RMSNormalization", rows, weights, epsilon=layer.variance_epsilon)

    def int64(self, numbers: str) -> str:
        return self.op("Cast", numbers, to=onnx.TensorProto.INT64)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.node(kind, inputs, [self.new_name()], **attributes)[0]

    def node(self, kind: str, inputs: Any, outputs: list[str], **attributes: Any) -> list[str]:
        """An input is a tensor's name, "" to leave it out, or numbers to store in the graph."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.model.graph.node.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def constant(self, numbers: Any) -> str:
        name = self.new_name()
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(numbers), name))
        return name

    def input(self, name: str, kind: type, shape: list[int | str]) -> str:
        onnx_kind = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self.model.graph.input.append(helper.make_tensor_value_info(name, onnx_kind, shape))
        return name

    def output(self, name: str, tensor: str = "") -> None:
        """Give out the tensor of that name, or another `tensor` under that name."""
        if tensor:
            self.node("Identity", [tensor], [name])
        self.model.graph.output.append(helper.make_empty_tensor_value_info(name))

    def new_name(self) -> str:
        return f"t{next(self.numbers)}"

    def save(self, path: Path) -> None:
        """The weights get a file of their own, since an .onnx file holds at most 2 GB."""
        weights = path.with_suffix(".weights")
        weights.write_bytes(b"")  # onnx would add to an old one, and keep a new one private
        onnx.save(self.model, path, save_as_external_data=True, location=weights.name)
