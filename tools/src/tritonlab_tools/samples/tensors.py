"""Turn a request in perf_analyzer's JSON form into the arrays that a model's config asks for."""

import base64
import math
import struct
from typing import Any

import numpy as np
from tritonclient.utils import deserialize_bytes_tensor, triton_to_np_dtype

from tritonlab_tools.errors import LabError
from tritonlab_tools.findings import choose_from
from tritonlab_tools.repository import fits, type_name
from tritonlab_tools.samples.input_data import Step

Sample = dict[str, Any]  # each input's array, with the axis for the rows if the model has one


def wire_type(tensor: Any) -> str:
    return type_name(tensor).removeprefix("TYPE_").replace("STRING", "BYTES")


def make_sample(place: str, step: Step, config: Any) -> Sample:
    declared = {tensor.name: tensor for tensor in config.input}
    for name in step:
        if name not in declared:
            fix = choose_from(name, list(declared))
            raise LabError(f"{place}: there is no input {name!r}. {fix}")
    for name, tensor in declared.items():
        if name not in step and not (tensor.optional and step):
            raise LabError(f"{place}: it lacks the input {name!r}. Add it.")
    try:
        arrays = {name: read_tensor(step[name], declared[name]) for name in step}
    except ValueError as problem:
        raise LabError(f"{place}: {problem}") from None
    return {name: array[None] if config.max_batch_size else array for name, array in arrays.items()}


def read_tensor(given: Any, tensor: Any) -> Any:
    kind, dims = wire_type(tensor), list(tensor.dims)
    if kind == "BF16":
        raise ValueError(f"{tensor.name} is BF16, which NumPy lacks. Serve it as FP32.")
    shape = given.get("shape") if isinstance(given, dict) else None
    content = given.get("content", given) if isinstance(given, dict) else given
    try:
        values = _values(content, kind)
        if shape is None:  # a list that is nested has its own; one free size can be worked out
            fixed = math.prod(size for size in dims if size > 0)
            free = [values.size // fixed if size < 0 else size for size in dims]
            shape = values.shape if values.ndim > 1 or dims.count(-1) > 1 else free
        array = values.reshape(shape)
    except (ValueError, TypeError, KeyError, OverflowError, FloatingPointError, struct.error):
        array = None
    if array is None or not fits(array.shape, dims):
        raise ValueError(
            f"{tensor.name} must be a list of {'texts' if kind == 'BYTES' else kind} for the dims "
            f'{dims}. For another shape, write {{"content": [...], "shape": [...]}}.'
        )
    return array


def _values(content: Any, kind: str) -> Any:
    dtype = triton_to_np_dtype(kind)
    if isinstance(content, dict):
        raw = base64.b64decode(content["b64"], validate=True)
        return deserialize_bytes_tensor(raw) if kind == "BYTES" else np.frombuffer(raw, dtype)
    values = np.array(content, dtype=object, ndmin=1)
    allowed = {"BYT": (str,), "BOO": (bool,), "INT": (int,), "UIN": (int,)}.get(
        kind[:3], (int, float)
    )
    if any(type(value) not in allowed for value in values.flat):
        raise ValueError
    if kind == "BYTES":
        return np.array([text.encode() for text in values.flat], dtype=object).reshape(values.shape)
    with np.errstate(over="raise"):
        converted = values.astype(np.int64 if "INT" in kind and kind != "UINT64" else dtype)
    if "INT" in kind and converted.astype(dtype).tolist() != values.tolist():
        raise OverflowError
    return converted.astype(dtype)
