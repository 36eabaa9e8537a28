"""Requests for the probe: read from perf_analyzer's JSON, and made bad or empty on purpose."""

import base64
import json
import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tritonclient.grpc.model_config_pb2 import DataType
from tritonclient.utils import deserialize_bytes_tensor, triton_to_np_dtype

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_text
from tritonlab_tools.findings import choose_from
from tritonlab_tools.probe.target import Target
from tritonlab_tools.repository import fits

Sample = dict[str, Any]  # each input's array, with the axis for the rows if the model has one
MAX_SAMPLES = 8
_EXAMPLE = 'It should look like {"data": [{"TEXT": ["Hello."]}, {"TEXT": ["Goodbye."]}]}.'


def wire_type(tensor: Any) -> str:
    return str(DataType.Name(tensor.data_type)).removeprefix("TYPE_").replace("STRING", "BYTES")


def read_samples(path: Path, target: Target) -> list[Sample]:
    """Up to MAX_SAMPLES different requests, from the shortest to the longest."""
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise LabError(f"{path} is not valid JSON: {str(error)[:200]}. {_EXAMPLE}") from None
    data = content.get("data") if isinstance(content, dict) else None
    entries = data if isinstance(data, list) else []
    steps = [step for each in entries for step in (each if isinstance(each, list) else [each])]
    different = {json.dumps(step, sort_keys=True): n for n, step in reversed([*enumerate(steps)])}
    if len(different) < 2:
        raise LabError(f"{path} needs two or more different requests, to tell apart. {_EXAMPLE}")
    by_size = [different[text] for text in sorted(different, key=len)]
    places = np.linspace(0, len(by_size) - 1, min(len(by_size), MAX_SAMPLES)).astype(int)
    samples = []
    for number in sorted(by_size[place] for place in places):
        try:
            samples.append(_sample(steps[number], target))
        except ValueError as problem:
            raise LabError(f"{path}, request {number + 1}: {problem}") from None
    return samples


def _sample(step: Any, target: Target) -> Sample:
    declared = {tensor.name: tensor for tensor in target.config.input}
    if not isinstance(step, dict) or not step:
        raise ValueError(f"it names no input. {_EXAMPLE}")
    for name in step:
        if name not in declared:
            raise ValueError(f"there is no input {name!r}. {choose_from(name, list(declared))}")
    for name, tensor in declared.items():
        if name not in step and not tensor.optional:
            raise ValueError(f"it lacks the input {name!r}. Add it.")
    arrays = {name: read_tensor(step[name], declared[name]) for name in declared if name in step}
    return {name: array[None] if target.max_rows else array for name, array in arrays.items()}


def read_tensor(given: Any, tensor: Any) -> Any:
    kind, dims = wire_type(tensor), list(tensor.dims)
    if kind == "BF16":
        raise ValueError(f"{tensor.name} is BF16, which the probe cannot send.")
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


def shapes(sample: Sample) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in sample.items()}


def stacked(samples: Sequence[Sample]) -> Sample:
    return {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}


def spoilt(sample: Sample) -> Iterator[Sample]:
    """The same shapes, so that it can share a batch, with one value that is likely to be wrong."""
    for name, array in sample.items():
        bad = array.copy()
        if array.dtype == object and array.size:
            bad.flat[0] = b"\xff\xfe"
        elif array.dtype.kind == "f" and array.size:
            bad.flat[0] = np.nan
        elif array.dtype.kind in "iu" and array.size > 1:  # a single number may be a size
            bad.flat[0] = np.iinfo(array.dtype).max
        else:
            continue
        yield sample | {name: bad}


def emptied(sample: Sample, target: Target) -> Iterator[Sample]:
    for tensor in (each for each in target.config.input if each.name in sample):
        array, dims = sample[tensor.name], list(tensor.dims)
        if array.dtype == object:
            yield sample | {tensor.name: np.full(array.shape, b"", dtype=object)}
        if -1 in dims:
            axis = dims.index(-1) + bool(target.max_rows)
            yield sample | {tensor.name: array.take([], axis=axis)}
