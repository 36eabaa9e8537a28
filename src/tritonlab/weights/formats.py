"""Tell from a file's own headers whether all of it is there.

The libraries cannot be asked: fastText loads a cut file and answers wrongly, or hangs.
"""

import gzip
import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from safetensors import SafetensorError, safe_open

FASTTEXT_MAGIC = struct.pack("<i", 793712314)


def is_whole(path: Path) -> bool:
    """True also for a format that is not known here."""
    try:
        with path.open("rb") as file:
            if path.suffix == ".safetensors":
                safe_open(path, "numpy")
            elif path.suffix == ".json":
                json.load(file)
            elif path.suffix == ".gz":
                return gzip.GzipFile(fileobj=file).seek(0, os.SEEK_END) > 0
            elif path.name == "model.bin":
                (start,) = _read(file, "64s")
                if start.startswith(FASTTEXT_MAGIC):
                    return _fasttext_is_whole(file)
                return b"Spec\0" not in start or _ctranslate2_is_whole(file)
    except (OSError, EOFError, ValueError, struct.error, zlib.error, SafetensorError):
        return False
    return True


def _fasttext_is_whole(file: BinaryIO) -> bool:
    """It ends with a matrix, after that matrix's shape: a row for each label, or each word."""
    file.seek(0)
    columns, words, labels = _read(file, "8x i 56x i i")
    shape = (labels or words, columns)
    file.seek(-(16 + 4 * shape[0] * shape[1]), os.SEEK_END)
    return _read(file, "q q") == shape


def _ctranslate2_is_whole(file: BinaryIO) -> bool:
    """Step over each array, and then over the pairs of names at its end."""

    def skip(length_format: str, item_size: int = 1, extra: int = 0) -> None:
        file.seek(_read(file, length_format)[0] * item_size + extra, os.SEEK_CUR)

    file.seek(4)
    skip("H", extra=4)  # the kind of model, and its revision
    for _ in range(*_read(file, "I")):
        skip("H")  # the name
        skip("B", item_size=4, extra=1)  # the shape and the type
        skip("I")  # the numbers
    for _ in range(2 * _read(file, "I")[0]):
        skip("H")
    return file.tell() == os.fstat(file.fileno()).st_size


def _read(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
