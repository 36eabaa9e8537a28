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

from tritonlab import LabError, material
from tritonlab.settings import cache_folder
from tritonlab.weights.cache import make_once
from tritonlab.weights.tracks import Track, load_track, models_with_roles, own_track
from tritonlab_tools import repository

_CACHE = "$TRITONLAB_CACHE/"
_SMALL_LANGUAGE_ID = "fasttext-small-1"  # renumber it when the training changes
_HUB_ID = r"(?P<source>\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?)"
_CONVERTED = re.compile(rf"{re.escape(_CACHE)}ct2-(?P<type>int8|float32)/{_HUB_ID}")
_FT = re.compile(rf"{re.escape(_CACHE)}ft-(?P<type>fp32|fp16)/{_HUB_ID}/(?P<tp>[0-9]{{1,2}})-gpu/?")
_FIRST_ROLES = ("language-id", "translator")  # those of lessons 01 and 02
# Everything that the course's models read, and none of a hub repository's other formats.
_HUB_FILES = ["*.json", "*.model", "*.safetensors", "model.bin", "vocab.txt"]
_NON_COMMERCIAL = ("facebook/fasttext-language-identification", "facebook/seamless-m4t-v2-large")


def prepare_model(folder: Path, track: Track, config_name: str | None = None) -> dict[str, str]:
    """Prepare this model's weights. Returns the parameters that the track overrides, if any."""
    weights = _weights_of(folder, track, config_name)
    if weights:
        prepare(weights)
    return {"weights": weights} if weights == track.weights.get(folder.name) else {}


def _weights_of(folder: Path, track: Track, config_name: str | None) -> str:
    parameters = repository.parameters(repository.read_config(folder, config_name))
    # The real engine's path is one in its own container, so only ours is prepared.
    if _FT.fullmatch(checkpoint := parameters.get("model_checkpoint_path", "")):
        return checkpoint
    weights = parameters.get("weights", "")
    # Weights that the user chose stay, on any track.
    return track.weights.get(folder.name, weights) if weights.startswith(_CACHE) else weights


def prepare_local(track: Track) -> None:
    """Prepare the first lessons' models: with a shared server, only the small ones."""
    track = own_track(track)
    for role in _FIRST_ROLES:
        prepare_model(material.ROOT / "model_repository" / track.models[role], track)


def prepare_track(track: Track) -> None:
    """Prepare every model but those of other tracks, under all of its configs."""
    for folder, config_name in _configs(track):
        prepare_model(folder, track, config_name)


def missing(track: Track) -> list[str]:
    """The weights that `prepare_track` would have to download or make."""
    wanted = (_weights_of(folder, track, config_name) for folder, config_name in _configs(track))
    return [weights for weights in dict.fromkeys(wanted) if weights and not _is_here(weights)]


def _configs(track: Track) -> list[tuple[Path, str | None]]:
    folders = [
        folder
        for folder in repository.find_models(
            material.ROOT / name for name in material.REPOSITORIES
        ).values()
        if folder.name in track.models.values() or folder.name not in models_with_roles()
    ]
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
    elif checkpoint := _FT.fullmatch(weights):
        make = partial(_fill_ft, checkpoint["source"], int(checkpoint["tp"]), checkpoint["type"])
        make_once(weights.removeprefix(_CACHE), make)
    elif weights.startswith(("/", ".", "$")):
        if not _is_here(weights):
            raise LabError(
                f"The weights folder {_as_folder(weights)} does not exist. "
                "Correct the `weights` parameter in the model's config."
            )
    elif "/" in weights:  # anything else is some other model's own use of the name
        _download(weights)


def source_folder(model: str) -> str:
    """`model` if it is a folder, or else its download: at the course's revision, if it has one."""
    if Path(model).expanduser().is_dir():
        return str(Path(model).expanduser())
    if not re.fullmatch(_HUB_ID, model):
        raise LabError(
            f"{model!r} is neither a folder nor a hub id. Write OWNER/NAME, such as "
            "google-t5/t5-small, with @REVISION if you like."
        )
    track = load_track("cpu")
    used = (_weights_of(folder, track, config_name) for folder, config_name in _configs(track))
    return _download(next((w for w in used if w.lower().startswith(f"{model.lower()}@")), model))


def convert_apart(model: str, out: Path, tp: int, dtype: str) -> Path:
    """`tritonlab convert`, in a process of its own, which gives its memory back."""
    source_folder(model)  # here, where a download's progress can be seen
    options = ["--tp", str(tp), "--dtype", dtype, "--force", "--", model, str(out)]
    command = [sys.executable, "-P", "-m", "tritonlab", "convert", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.rpartition("tritonlab: ")[2].strip()
        raise LabError(cause or "The converter was killed. Check free memory, and try again.")
    return out / f"{tp}-gpu"


def _fill_ft(source: str, tp: int, dtype: str, folder: Path) -> None:
    print(f"Converting {source.partition('@')[0]} to FT's format, once...", file=sys.stderr)
    made = convert_apart(source, folder, tp, dtype)
    for file in made.iterdir():
        file.rename(folder / file.name)
    made.rmdir()


def _train_language_id(folder: Path) -> None:
    print("Training the small language identification model, once...", file=sys.stderr)
    _run_apart("Training", "language_id", str(folder))


def _convert_once(name: str, source: str, number_type: str) -> None:
    def convert(folder: Path) -> None:
        downloaded = _download(source)
        print(f"Converting {source.partition('@')[0]} for CTranslate2, once...", file=sys.stderr)
        _run_apart("Converting", "ctranslate2_model", downloaded, number_type, str(folder))

    make_once(name, convert)


def _run_apart(doing: str, module: str, *arguments: str) -> None:
    # In a process of its own, which gives its memory back.
    command = [sys.executable, "-P", "-m", f"tritonlab.weights.{module}", *arguments]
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
