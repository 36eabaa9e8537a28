"""Read the files that people give us, and write ours whole."""

import codecs
import json
import secrets
from pathlib import Path
from typing import Any

from tritonlab_tools.errors import LabError

MAX_BYTES = 20_000_000


def read_bytes(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        advice = "Check that path." if Path(path).is_absolute() else f"Paths start at {Path.cwd()}."
        raise LabError(f"Cannot read {path}: {error.strerror}. {advice}") from None
    if len(content) > limit:
        raise LabError(f"{path} is over {limit:,} bytes, the limit. Is it the right file?")
    return content


def encoding_of(start: bytes) -> str:
    """UTF-8, unless a byte-order mark says UTF-16, as it does from Excel and PowerShell."""
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """With any byte-order mark gone, and every line ending LF."""
    content = read_bytes(path, limit)
    try:
        text = content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabError(f"{path}, line {line}, is not valid UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise LabError(f"{path} holds NUL bytes, so it is not plain text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, path: str | Path, advice: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"{path}, line {error.lineno}, is not valid JSON: {error.msg}."
        raise LabError(f"{problem} {advice}") from None
    except (RecursionError, ValueError):
        raise LabError(f"{path} nests too deeply, or holds a huge number. {advice}") from None


def read_json(
    path: str | Path, limit: int = MAX_BYTES, advice: str = "Correct it."
) -> dict[str, Any]:
    content = parse_json(read_text(path, limit), path, advice)
    if not isinstance(content, dict):
        raise LabError(f"{path} holds no JSON object. {advice}")
    return content


def write_file(path: str | Path, content: bytes, mode: int = 0o666) -> None:
    """Through a rename, so that the file is whole, or else as it was."""
    path = Path(path)
    partial = path.parent / f".{secrets.token_hex(4)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(mode)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LabError(
            f"Cannot write {path}: {error.strerror}. "
            "Make room on its disk, or choose a folder that you can write to."
        ) from None
