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

FASTTEXT_MAGIC, FASTTEXT_CLASSIFIER = struct.pack("<i", 793712314), 3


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
                return _ctranslate2_is_whole(file) if b"Spec\0" in start else any(start)
    except (OSError, EOFError, ValueError, struct.error, zlib.error, SafetensorError):
        return False
    return True


def _fasttext_is_whole(file: BinaryIO) -> bool:
    """It ends with a matrix, after that matrix's shape, or else with a quantizer's 256 rows."""
    file.seek(0)
    columns, kind, words, labels = _read(file, "8x i 24x i 28x i i")
    rows = labels if kind == FASTTEXT_CLASSIFIER else words
    for header, numbers in [
        (struct.pack("<2q", rows, columns), rows * columns),
        (struct.pack("<4i", columns, (columns + 1) // 2, 2, columns % 2 or 2), 256 * columns),
        (struct.pack("<4i", 1, 1, 1, 1), 256),
    ]:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4 * numbers - len(header)))
        if file.read(len(header)) == header:
            return True
    return False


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
