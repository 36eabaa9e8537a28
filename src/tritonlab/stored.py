"""JSON files that users keep. Each has a `format` number, and must open in every later release."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab_tools.files import MAX_BYTES, write_file


class Damaged(LabError):
    pass


def save(path: str | Path, version: int, content: dict[str, Any], mode: int = 0o666) -> None:
    write_file(path, json.dumps({"format": version, **content}, indent=1).encode(), mode)


def load(
    path: str | Path,
    version: int,
    advice: str,
    limit: int = MAX_BYTES,
    opener: Callable[[str, int], int] | None = None,
) -> dict[str, Any]:
    """Refuses a format later than `version`. `advice` says what to do about a damaged file."""
    try:
        with open(path, "rb", opener=opener) as file:
            content: dict[str, Any] = json.loads(file.read(limit))
        is_newer = content["format"] > version
    except OSError as error:
        raise Damaged(f"Cannot read {path}: {error.strerror}. {advice}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Damaged(f"{path} is damaged, or is another kind of file. {advice}") from None
    if is_newer:
        raise LabError(f"{path} was saved by a newer tritonlab. Update tritonlab.")
    return content
