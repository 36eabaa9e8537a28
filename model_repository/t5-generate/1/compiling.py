"""What torch.compile needs from a server: a few fixed shapes, and a compiler."""

import locale
import os
import re
import shutil
import sys
import sysconfig
from typing import Any

from params import MAX_NEW_TOKENS
from transformers import CompileConfig

Shape = tuple[int, int]  # rows, and tokens in each


def read_shapes(text: str) -> list[Shape]:
    """From "8x64 1x32" to [(1, 32), (8, 64)]: the smallest first."""
    shapes = []
    for word in text.lower().replace(",", " ").split():
        if not (found := re.fullmatch(r"([1-9][0-9]{0,2})x([1-9][0-9]{0,3})", word)):
            raise ValueError(f"shapes has {word[:20]!a}; write ROWSxTOKENS, as in '1x32 8x64'")
        shapes.append((int(found[1]), int(found[2])))
    if len(shapes) > 8:  # PyTorch's own limit on compiling one function again
        raise ValueError(f"shapes lists {len(shapes)}; list at most 8")
    return sorted(shapes, key=lambda shape: shape[0] * shape[1])


def bucket(shapes: list[Shape], rows: list[list[int]]) -> Shape | None:
    """The smallest shape that these rows fit into, if any."""
    longest = max(map(len, rows))
    return next((s for s in shapes if len(rows) <= s[0] and longest <= s[1]), None)


def options(on_gpu: bool) -> dict[str, Any]:
    """With these, generate() passes the decoder's step to torch.compile."""
    how = CompileConfig(
        mode="reduce-overhead" if on_gpu else "default",  # reduce-overhead means CUDA graphs
        dynamic=False,  # one graph for each shape
        fullgraph=True,  # a graph break is an error, not a silent loss of speed
    )
    how._compile_all_devices = True  # without this, transformers compiles only on a GPU
    # The usual cache grows with each token, which would make every step a new shape.
    fixed_cache = {"cache_implementation": "static", "max_cache_len": MAX_NEW_TOKENS + 1}
    return {"compile_config": how, **fixed_cache}


def prepare_compiler() -> None:
    # A model's Python reads files as ASCII, and some of the compiler's templates are not.
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    # It passes these two to g++ unquoted. The course starts Python by a path with no spaces.
    sysconfig.get_config_vars().update(prefix=sys.base_prefix, LIBDIR=f"{sys.base_prefix}/lib")
    if not shutil.which(os.environ.get("CXX", "g++")):
        raise ValueError(
            "torch.compile needs a C++ compiler. On Debian or Ubuntu: sudo apt install g++"
        )
