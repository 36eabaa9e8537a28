"""JSON files that users keep. Each has a `format` number, and must open in every later release."""

import json
from pathlib import Path
from typing import Any

from tritonlab import LabError
from tritonlab_tools.files import MAX_BYTES, read_json, write_file


class Damaged(LabError):
    pass


def save(path: str | Path, version: int, content: dict[str, Any], mode: int = 0o666) -> None:
    write_file(path, json.dumps({"format": version, **content}, indent=1).encode(), mode)


def load(path: str | Path, version: int, advice: str, limit: int = MAX_BYTES) -> dict[str, Any]:
    """Refuses a format later than `version`. `advice` says what to do about a damaged file."""
    try:
        content = read_json(path, limit, advice)
    except LabError as error:
        raise Damaged(error) from None
    if not isinstance(content.get("format"), int):
        raise Damaged(f"{path} has no format number. {advice}")
    if content["format"] > version:
        raise LabError(f"{path} was saved by a newer tritonlab. Update tritonlab.")
    return content
