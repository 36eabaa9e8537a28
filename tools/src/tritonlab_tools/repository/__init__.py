"""Read model repositories: their models, named configs and parameters."""

import codecs
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import json_format, text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig

from tritonlab_tools.errors import LabError, LoadError
from tritonlab_tools.findings import closest

MAX_CONFIG_BYTES = 1_000_000
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_plain(path: str) -> bool:
    """Triton hands paths to a shell unquoted, and to Python as ASCII. Is this one safe?"""
    return re.fullmatch(r"[A-Za-z0-9_./+-]+", path) is not None


def find_models(repositories: Iterable[Path]) -> dict[str, Path]:
    """Each model's folder, by name. Hidden folders, such as Jupyter's, are not models."""
    models = {}
    for repository in repositories:
        if not repository.is_dir():
            raise LabError(f"{repository} is not a folder. Name a Triton model repository.")
        if (repository / "config.pbtxt").exists():
            raise LabError(
                f"{repository} is one model, not a repository. Name the folder above it."
            )
        for folder in sorted(repository.iterdir()):
            if folder.is_dir() and not folder.name.startswith((".", "__")):
                models[folder.name] = folder
    return models


def model_folder(repositories: Iterable[Path], name: str) -> Path:
    models = find_models(repositories)
    if name not in models:
        raise LabError(not_found("model", name, models))
    if not is_plain(name):
        raise LabError(
            f"Triton cannot load a Python model named {name!r}. "
            "Rename its folder, using only A-Z, a-z, digits, '.', '_' and '-'."
        )
    return models[name]


def require_config_name(folders: Iterable[Path], name: str) -> None:
    """Refuse a name that no model has, where Triton would silently use config.pbtxt."""
    names = {path.stem for folder in folders for path in folder.glob("configs/*.pbtxt")}
    if name not in names:
        raise LabError(
            f"{not_found('config', name, names)} Leave the name out to use config.pbtxt, "
            "or add MODEL/configs/NAME.pbtxt."
        )


def not_found(kind: str, name: str, known: Iterable[str]) -> str:
    known = sorted(known)
    guess = f" Did you mean {meant!r}?" if (meant := closest(name, known)) else ""
    return f"There is no {kind} named {name!r}.{guess} These exist: {', '.join(known) or 'none'}."


def config_path(folder: Path, config_name: str | None) -> Path:
    """The file that Triton reads for this model under --model-config-name."""
    named = folder / "configs" / f"{config_name}.pbtxt"
    return named if config_name and named.is_file() else folder / "config.pbtxt"


def read_config(folder: Path, config_name: str | None = None) -> dict[str, Any]:
    """A model's config in Triton's JSON form. Empty if it has no file: Triton may complete it."""
    path = config_path(folder, config_name)
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise LoadError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Is it really a model config?")
    content = path.read_bytes()
    if content.startswith(BYTE_ORDER_MARKS):
        raise LoadError(
            f"{path} starts with a byte-order mark, which Triton refuses. "
            "Save it as plain UTF-8, without a BOM."
        )
    text = content.decode("utf-8", errors="replace")
    try:
        config = text_format.Parse(text, ModelConfig())
    except text_format.ParseError as error:
        curly = re.search("[“”‘’]", str(error))
        advice = "Use straight quotes." if curly else "Correct that line, or the one before it."
        raise LoadError(f"{path}:{str(error)[:500]}\n{advice}") from None
    as_json: dict[str, Any] = json_format.MessageToDict(config, preserving_proto_field_name=True)
    return as_json


def parameters(config: dict[str, Any]) -> dict[str, str]:
    return {
        key: value.get("string_value", "") for key, value in config.get("parameters", {}).items()
    }


def type_name(tensor: Any) -> str:
    known = tensor.data_type in DataType.values()
    return str(DataType.Name(tensor.data_type) if known else tensor.data_type)


def fits(one: Sequence[int], other: Sequence[int]) -> bool:
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(a == b or -1 in (a, b) for a, b in pairs)
