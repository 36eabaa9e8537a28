"""Requests that a careless caller sends: broken, out of range, too large, or empty.

Each is the first sample with one thing changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice, takewhile
from typing import Any

import numpy as np

from tritonlab_tools.probe.axes import Axis, size_of, variable_axes
from tritonlab_tools.probe.images import black_png, is_image
from tritonlab_tools.samples.tensors import Sample

MOST_INPUTS, MAX_BYTES, MAX_NUMBER = 8, 16_000_000, 2**24
FIRST_LENGTH = 600  # just over the 512 tokens that many models take
GROWTH, STEPS, MAX_WORD = 4, 4, 40
IMAGE_SIDES, CLAIMED_SIDE = (1200, 2400, 4800), 20_000


@dataclass(frozen=True)
class Odd:
    what: str  # for the report
    request: Sample


Ladder = Iterator[Odd]  # ever larger, so that the probe can stop before it swamps the model


def spoilt(samples: list[Sample], config: Any) -> Iterator[Odd]:
    sample = samples[0]
    for name in _inputs(sample):
        if content := _file(sample, name, config):
            for what, broken in _broken_files(content):
                yield Odd(f"{name} with {what}", _with_file(sample, name, broken))
        elif sample[name].dtype == object:
            yield Odd(f"{name} with invalid UTF-8", _with_value(sample, name, b"\xff\xfe"))
        else:
            for value in _odd_numbers(sample[name].dtype, _may_be_a_size(name, config)):
                yield Odd(f"{name} with the value {value}", _with_value(sample, name, value))
    for axis in variable_axes(samples, config)[:MOST_INPUTS]:
        if len({name for name, _ in axis.places}) > 1:
            first = Axis(axis.places[:1], [])
            longer = first.resized(sample, axis.length(sample) + 1)
            yield Odd(f"{first} longer than the other inputs", longer)


def oversized(samples: list[Sample], config: Any) -> Iterator[Ladder]:
    sample = samples[0]
    for name in _inputs(sample):
        content = _file(sample, name, config)
        if is_image(content):
            yield _large_images(sample, name)
        if sample[name].dtype == object:
            yield _long_files(sample, name, content) if content else _long_texts(samples, name)
        elif sample[name].dtype.kind in "iu" and _may_be_a_size(name, config):
            yield _large_numbers(sample, name)
    for axis in variable_axes(samples, config)[:MOST_INPUTS]:
        yield _long_axes(samples, axis)


def emptied(samples: list[Sample], config: Any) -> Iterator[Odd]:
    sample = samples[0]
    for name in _inputs(sample):
        if sample[name].dtype == object:
            nothing = np.full(sample[name].shape, b"", dtype=object)
            yield Odd(f"An empty {name}", sample | {name: nothing})
    for axis in variable_axes(samples, config)[:MOST_INPUTS]:
        yield Odd(f"{axis} of length 0", axis.resized(sample, 0))


def _inputs(sample: Sample) -> list[str]:
    return [name for name, array in sample.items() if array.size][:MOST_INPUTS]


def _dims(name: str, config: Any) -> list[int]:
    return next(list(tensor.dims) for tensor in config.input if tensor.name == name)


def _may_be_a_size(name: str, config: Any) -> bool:
    """A single number, such as max_tokens. A huge one could keep the model busy for days."""
    return all(size == 1 for size in _dims(name, config))


def _odd_numbers(dtype: Any, may_be_a_size: bool) -> list[Any]:
    if dtype.kind == "f":
        return [np.nan, np.inf, float(np.finfo(dtype).min)]
    largest = [np.iinfo(dtype).max] if dtype.kind in "iu" and not may_be_a_size else []
    return largest + ([np.iinfo(dtype).min] if dtype.kind == "i" else [])


def _with_value(sample: Sample, name: str, value: Any) -> Sample:
    array = sample[name].copy()
    array[(0,) * array.ndim] = value
    return sample | {name: array}


def _file(sample: Sample, name: str, config: Any) -> bytes:
    """The file that this input carries. Empty if it holds text or numbers."""
    array = sample[name]
    if array.dtype == object:
        content: bytes = array.flat[0]
        return b"" if content.decode(errors="ignore").encode() == content else content
    is_row_of_bytes = array.dtype == np.uint8 and _dims(name, config) == [-1]
    return bytes(array.tobytes()) if is_row_of_bytes and is_image(array.tobytes()) else b""


def _with_file(sample: Sample, name: str, content: bytes) -> Sample:
    if sample[name].dtype == object:
        return _with_value(sample, name, content)
    return sample | {name: np.frombuffer(content, np.uint8).reshape(*sample[name].shape[:-1], -1)}


def _broken_files(content: bytes) -> Iterator[tuple[str, bytes]]:
    yield "bytes of no file format", b"\xfe" * len(content)
    yield "a file that is cut short", content[: len(content) * 3 // 4 + 1]
    if is_image(content):
        yield "a grey PNG of one pixel", black_png(1, grey=True)
        claim = f"a PNG that claims {CLAIMED_SIDE:,} by {CLAIMED_SIDE:,} pixels"
        yield claim, black_png(CLAIMED_SIDE, grey=True, rows=1)


def _lengths(longest: int) -> list[int]:
    return [max(FIRST_LENGTH, 2 * longest) * GROWTH**step for step in range(STEPS)]


def _long_texts(samples: list[Sample], name: str) -> Ladder:
    arrays = (sample[name] for sample in samples if name in sample)
    texts = [raw.decode(errors="ignore").split() for array in arrays for raw in array.flat]
    words = [word[:MAX_WORD].encode() for text in texts for word in text] or [b"word"]
    for count in _lengths(max(map(len, texts))):
        if count * (1 + sum(map(len, words)) / len(words)) <= MAX_BYTES - size_of(samples[0]):
            text = b" ".join(islice(cycle(words), count))
            yield Odd(f"{name} with {count:,} words", _with_value(samples[0], name, text))


def _long_files(sample: Sample, name: str, content: bytes) -> Ladder:
    for size in (MAX_BYTES // GROWTH**2, MAX_BYTES // GROWTH, MAX_BYTES):
        if size > len(content):
            padded = _with_file(sample, name, content.ljust(size, b"\0"))
            yield Odd(f"{name} with a file of {size:,} bytes", padded)


def _large_images(sample: Sample, name: str) -> Ladder:
    for side in IMAGE_SIDES:
        what = f"{name} with a PNG of {side:,} by {side:,} pixels"
        yield Odd(what, _with_file(sample, name, black_png(side)))


def _large_numbers(sample: Sample, name: str) -> Ladder:
    value = max(int(sample[name].flat[0]), 1)
    while (value := value * GROWTH) <= min(MAX_NUMBER, np.iinfo(sample[name].dtype).max):
        yield Odd(f"{name} with the value {value}", _with_value(sample, name, value))


def _long_axes(samples: list[Sample], axis: Axis) -> Ladder:
    sample = samples[0]
    lengths = _lengths(max(axis.length(each) for each in samples if each.keys() == sample.keys()))
    for length in takewhile(lambda n: axis.bytes_at(sample, n) <= MAX_BYTES, lengths):
        yield Odd(f"{axis} of length {length:,}", axis.resized(sample, length))
