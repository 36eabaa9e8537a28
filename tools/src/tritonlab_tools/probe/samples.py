"""The probe's requests: a few of the user's samples, and bad or empty ones made from them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from tritonlab_tools.errors import LabError
from tritonlab_tools.samples.input_data import read_input_data
from tritonlab_tools.samples.tensors import Sample, make_sample

MOST_SAMPLES, MOST_TRIED = 8, 3


def choose_samples(path: str | Path, config: Any) -> list[Sample]:
    """Different requests, spread from the shortest to the longest, in the order of the file."""
    steps = read_input_data(path, MessageToDict(config, preserving_proto_field_name=True))
    different: dict[str, str] = {}  # each request, and where it first stands
    for place, step in steps.items():
        different.setdefault(json.dumps(step, sort_keys=True), place)
    if len(different) < 2:
        raise LabError(f"{path} needs two or more different requests, to tell apart. Add one.")
    by_size = [different[text] for text in sorted(different, key=len)]
    chosen = {by_size[int(at)] for at in np.linspace(0, len(by_size) - 1, MOST_SAMPLES)}
    return [make_sample(place, step, config) for place, step in steps.items() if place in chosen]


def shapes(sample: Sample) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in sample.items()}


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


def emptied(sample: Sample, config: Any) -> Iterator[Sample]:
    for tensor in (each for each in config.input if each.name in sample):
        array, dims = sample[tensor.name], list(tensor.dims)
        if array.dtype == object:
            yield sample | {tensor.name: np.full(array.shape, b"", dtype=object)}
        if -1 in dims:
            axis = dims.index(-1) + bool(config.max_batch_size)
            yield sample | {tensor.name: array.take([], axis=axis)}
