"""Read --input-data: perf_analyzer's JSON, a sample on each line, or a sample in each file."""

import base64
from collections.abc import Container
from pathlib import Path
from typing import Any

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import parse_json, read_bytes, read_text
from tritonlab_tools.samples.lines import split_lines

Step = dict[str, Any]  # one request, as perf_analyzer's JSON writes it
MAX_LINES, MAX_FILES, MAX_FOLDER_BYTES = 200_000, 10_000, 100_000_000
EXAMPLE = 'It should look like {"data": [{"TEXT": ["Hello."]}, {"TEXT": ["Goodbye."]}]}.'
_USE_JSON = f"Use perf_analyzer's JSON. {EXAMPLE}"
_LEFT_BY_WINDOWS = ("thumbs.db", "desktop.ini")


def read_input_data(path: str | Path, config: dict[str, Any]) -> dict[str, Step]:
    """Each request, by its place, such as "a.txt, line 3". `config` is in Triton's JSON form."""
    path = Path(path)
    try:
        if path.is_dir():
            return _folder_steps(path, main_input(config, text_only=False))
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check that path.") from None
    text = read_text(path)
    if path.suffix.lower() == ".json" or (text.lstrip().startswith("{") and '"data"' in text):
        return json_steps(text, path)
    return _line_steps(text, path, main_input(config)["name"])


def main_input(
    config: dict[str, Any],
    given: Container[str] = (),
    advice: str = _USE_JSON,
    text_only: bool = True,
) -> dict[str, Any]:
    """The one input that a request still needs, once it has those that are `given`."""
    free = [tensor for tensor in config.get("input", []) if tensor["name"] not in given]
    needed: list[dict[str, Any]] = [each for each in free if not each.get("optional")] or free
    if len(needed) != 1:
        names = ", ".join(tensor["name"] for tensor in needed) or "none"
        raise LabError(f"A sample fills one input, and the model needs {names}. {advice}")
    if text_only and needed[0]["data_type"] != "TYPE_STRING":
        raise LabError(f"The model's input {needed[0]['name']} does not take text. {_USE_JSON}")
    return needed[0]


def json_steps(text: str, path: Path, advice: str = EXAMPLE) -> dict[str, Step]:
    content = parse_json(text, path, advice)
    data = content.get("data") if isinstance(content, dict) else None
    if not data or not isinstance(data, list):
        raise LabError(f'{path} has no "data" list with requests in it. {EXAMPLE}')
    # A list within the list is one stream of requests.
    steps = [step for each in data for step in (each if isinstance(each, list) else [each])]
    for number, step in enumerate(steps, start=1):
        if not isinstance(step, dict):
            raise LabError(f"{path}, request {number}, is not an object. {EXAMPLE}")
    return {f"{path}, request {number}": step for number, step in enumerate(steps, start=1)}


def _line_steps(text: str, path: Path, name: str) -> dict[str, Step]:
    lines = split_lines(text)
    if not any(lines) or len(lines) > MAX_LINES:
        raise LabError(f"{path} must have 1 to {MAX_LINES:,} lines, with a sample on each.")
    return {f"{path}, line {n}": {name: [line]} for n, line in enumerate(lines, start=1) if line}


def _folder_steps(folder: Path, tensor: dict[str, Any]) -> dict[str, Step]:
    shown = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    files = [path for path in shown if path.is_file() and path.name.lower() not in _LEFT_BY_WINDOWS]
    size = sum(file.stat().st_size for file in files)
    if not 0 < len(files) <= MAX_FILES or size > MAX_FOLDER_BYTES:
        raise LabError(
            f"{folder} has {len(files):,} files of {size:,} bytes in all. Name a folder of 1 to "
            f"{MAX_FILES:,} files and up to {MAX_FOLDER_BYTES:,} bytes. Subfolders are not read."
        )
    return {str(file): {tensor["name"]: _content(file, tensor["data_type"])} for file in files}


def _content(file: Path, data_type: str) -> Any:
    """A .txt file is text, however it was saved. Any other is sent byte for byte."""
    if file.suffix.lower() == ".txt" and data_type == "TYPE_STRING":
        return [read_text(file).strip()]
    if file.suffix.lower() in (".txt", ".npy") and data_type not in ("TYPE_STRING", "TYPE_UINT8"):
        raise LabError(f"{file} would be misread as bare numbers. Save it with array.tofile().")
    raw = read_bytes(file)
    length = len(raw).to_bytes(4, "little") if data_type == "TYPE_STRING" else b""
    return {"b64": base64.b64encode(length + raw).decode()}
