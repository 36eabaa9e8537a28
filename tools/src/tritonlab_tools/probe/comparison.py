"""How far apart two replies are."""

import math
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from tritonlab_tools.client.calls import Reply

MAX_COMPARED = 5000  # of two texts that differ


def flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from flat(item)
    else:
        yield value


def distance(one: Reply, other: Reply) -> float:
    """0 if equal. For floats, the gap as a share of their size; else the share that differs."""
    if one.status != other.status or one.datatypes != other.datatypes:
        return math.inf
    return max((_gap(one.outputs[name], other.outputs[name]) for name in one.outputs), default=0)


def _gap(one: Any, other: Any) -> float:
    if one == other:
        return 0
    a, b = list(flat(one)), list(flat(other))
    if a and isinstance(a[0], float) and len(a) == len(b):
        x, y = np.array(a), np.array(b)
        differing = (x != y) & ~(np.isnan(x) & np.isnan(y))
        size = np.abs(np.concatenate([x[np.isfinite(x)], y[np.isfinite(y)]])).max(initial=1e-30)
        gap = np.abs(x[differing] - y[differing]).max(initial=0) / size
        return float(gap) if np.isfinite(gap) else math.inf
    if a and isinstance(a[0], str):
        a, b = list("\0".join(a)), list("\0".join(b))
    alike = SequenceMatcher(None, a[:MAX_COMPARED], b[:MAX_COMPARED], autojunk=False).ratio()
    return max(1 - alike, 1e-9)
