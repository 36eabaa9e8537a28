"""Get a model's weights ready before Triton loads it, where progress and errors can be seen."""

import contextlib
import os
import re
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from tritonlab.cache import cache_folder, make_once
from tritonlab.course import material
from tritonlab.course.tracks import Track, own_track
from tritonlab.errors import LabError
from tritonlab.server import repository

_CACHE = "$TRITONLAB_CACHE/"
_SMALL_LANGUAGE_ID = "fasttext-small-1"  # renumber it when the training changes
_CONVERTED = re.compile(
    rf"{re.escape(_CACHE)}ct2-(?P<type>int8|float32)/(?P<source>\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?)"
)
_FIRST_ROLES = ("language-id", "translator")  # those of lessons 01 and 02
# Everything that the course's models read, and none of a hub repository's other formats.
_HUB_FILES = ["*.json", "*.model", "*.safetensors", "model.bin"]
_NON_COMMERCIAL = ("facebook/fasttext-language-identification", "facebook/seamless-m4t-v2-large")


def prepare_model(folder: Path, track: Track, config_name: str | None = None) -> dict[str, str]:
    """Prepare this model's weights. Returns the parameters that the track overrides, if any."""
    weights = _weights_of(folder, track, config_name)
    if weights:
        prepare(weights)
    return {"weights": weights} if weights == track.weights.get(folder.name) else {}


def _weights_of(folder: Path, track: Track, config_name: str | None) -> str:
    weights = repository.parameters(repository.read_config(folder, config_name)).get("weights", "")
    # Weights that the user chose stay, on any track.
    return track.weights.get(folder.name, weights) if weights.startswith(_CACHE) else weights


def prepare_local(track: Track) -> None:
    """Prepare the first lessons' models: with a shared server, only the small ones."""
    track = own_track(track)
    for role in _FIRST_ROLES:
        prepare_model(material.ROOT / "model_repository" / track.models[role], track)


def prepare_track(track: Track) -> None:
    """Prepare all of the track's models, under all of their configs."""
    for folder, config_name in _configs(track):
        prepare_model(folder, track, config_name)


def missing(track: Track) -> list[str]:
    """The weights that `prepare_track` would have to download or make."""
    wanted = (_weights_of(folder, track, config_name) for folder, config_name in _configs(track))
    return [weights for weights in dict.fromkeys(wanted) if weights and not _is_here(weights)]


def _configs(track: Track) -> list[tuple[Path, str | None]]:
    folders = [material.ROOT / "model_repository" / model for model in track.models.values()]
    return [
        (folder, config_name)
        for folder in folders
        for config_name in [None, *(path.stem for path in folder.glob("configs/*.pbtxt"))]
    ]


def _is_here(weights: str) -> bool:
    if weights.startswith(("/", ".", "$")):
        return Path(_as_folder(weights)).exists()
    return _downloaded(weights) is not None


def _as_folder(weights: str) -> str:
    return os.path.expandvars(weights.replace(_CACHE, f"{cache_folder()}/"))


def prepare(weights: str) -> None:
    """Download or make `weights`, unless that was done before."""
    if weights == _CACHE + _SMALL_LANGUAGE_ID:
        make_once(_SMALL_LANGUAGE_ID, _train_language_id)
    elif converted := _CONVERTED.fullmatch(weights):
        _convert_once(weights.removeprefix(_CACHE), converted["source"], converted["type"])
    elif weights.startswith(("/", ".", "$")):
        if not _is_here(weights):
            raise LabError(
                f"The weights folder {_as_folder(weights)} does not exist. "
                "Correct the `weights` parameter in the model's config."
            )
    elif "/" in weights:  # anything else is some other model's own use of the name
        _download(weights)


def _train_language_id(folder: Path) -> None:
    print("Training the small language identification model, once...", file=sys.stderr)
    _run_apart("Training", "language_id", str(folder))


def _convert_once(name: str, source: str, number_type: str) -> None:
    def convert(folder: Path) -> None:
        downloaded = _download(source)
        print(f"Converting {source.partition('@')[0]} for CTranslate2, once...", file=sys.stderr)
        _run_apart("Converting", "conversion", downloaded, number_type, str(folder))

    make_once(name, convert)


def _run_apart(doing: str, module: str, *arguments: str) -> None:
    # In a process of its own, which gives its memory back.
    command = [sys.executable, "-P", "-m", f"tritonlab.course.{module}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2] or "it was killed"
        raise LabError(f"{doing} failed: {last_line}. Check free memory and disk, and try again.")


def _hub() -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # text bars are fine
        from huggingface_hub import model_info, snapshot_download

    return model_info, partial(snapshot_download, allow_patterns=_HUB_FILES)


def _downloaded(weights: str) -> str | None:
    _, download = _hub()
    hub_id, _, revision = weights.partition("@")
    with contextlib.suppress(OSError, ValueError):
        return str(download(hub_id, revision=revision or None, local_files_only=True))
    return None


def _download(weights: str) -> str:
    if folder := _downloaded(weights):
        return folder
    model_info, download = _hub()
    hub_id, _, revision = weights.partition("@")
    licence = " (licensed for non-commercial use only)" if hub_id in _NON_COMMERCIAL else ""
    print(f"Downloading {hub_id}{licence}, once...", file=sys.stderr)
    try:
        model_info(hub_id, revision=revision or None, timeout=60)  # fails at once, with no retries
        return str(download(hub_id, revision=revision or None))
    except Exception as error:  # the hub client raises its HTTP library's errors too
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise LabError(
            f"Could not download {weights}: {cause}\n"
            "Check the network and the model's id, then try again: finished files are kept. "
            "Or set the model's `weights` parameter to a folder, starting with / or ./"
        ) from None
