"""Get a model's weights ready before Triton loads it, where progress and errors can be seen."""

import contextlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

from tritonlab.cache import cache_folder, make_once
from tritonlab.course import material
from tritonlab.course.tracks import Track, load_track
from tritonlab.errors import LabError
from tritonlab.server import repository

_CACHE = "$TRITONLAB_CACHE/"
_SMALL_LANGUAGE_ID = "fasttext-small-1"  # renumber it when the training changes
# Everything that the course's models read, and none of a hub repository's other formats.
_HUB_FILES = ["*.json", "*.model", "*.safetensors", "model.bin"]
_NON_COMMERCIAL = ("facebook/fasttext-language-identification", "facebook/seamless-m4t-v2-large")


def prepare_model(folder: Path, track: Track, config_name: str | None = None) -> dict[str, str]:
    """Prepare this model's weights. Returns the parameters that the track overrides, if any."""
    weights = repository.parameters(repository.read_config(folder, config_name)).get("weights")
    if not weights:
        return {}
    # Weights that the user chose stay, on any track.
    if weights.startswith(_CACHE) and folder.name in track.weights:
        prepare(track.weights[folder.name])
        return {"weights": track.weights[folder.name]}
    prepare(weights)
    return {}


def prepare_local(track: Track) -> None:
    """Prepare what will run on this machine: with a shared server, only the small models."""
    prepare_track(load_track("cpu") if os.environ.get("TRITON_URL") else track)


def prepare_track(track: Track) -> None:
    for model in track.models.values():
        prepare_model(material.ROOT / "model_repository" / model, track)


def prepare(weights: str) -> None:
    """Download or make `weights`, unless that was done before."""
    if weights == _CACHE + _SMALL_LANGUAGE_ID:
        make_once(_SMALL_LANGUAGE_ID, _train_language_id)
    elif weights.startswith(("/", ".", "$")):
        folder = os.path.expandvars(weights.replace(_CACHE, f"{cache_folder()}/"))
        if not Path(folder).exists():
            raise LabError(
                f"The weights folder {folder} does not exist. "
                "Correct the `weights` parameter in the model's config."
            )
    elif "/" in weights:  # anything else is some other model's own use of the name
        _download(weights)


def _train_language_id(folder: Path) -> None:
    print("Training the small language identification model, once...", file=sys.stderr)
    training = subprocess.run(
        [sys.executable, "-P", "-m", "tritonlab.course.language_id", str(folder)],
        capture_output=True,
        text=True,
    )
    if training.returncode:
        last_line = training.stderr.strip().rpartition("\n")[2] or "it was killed"
        raise LabError(f"Training failed: {last_line}. Check free memory and disk, and try again.")


def _download(weights: str) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # text bars are fine
        from huggingface_hub import model_info, snapshot_download

    hub_id, _, revision = weights.partition("@")
    wanted = {"repo_id": hub_id, "revision": revision or None, "allow_patterns": _HUB_FILES}
    with contextlib.suppress(OSError, ValueError):
        snapshot_download(**wanted, local_files_only=True)
        return
    licence = " (licensed for non-commercial use only)" if hub_id in _NON_COMMERCIAL else ""
    print(f"Downloading {hub_id}{licence}, once...", file=sys.stderr)
    try:
        model_info(hub_id, revision=revision or None, timeout=60)  # fails at once, with no retries
        snapshot_download(**wanted)
    except Exception as error:  # the hub client raises its HTTP library's errors too
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise LabError(
            f"Could not download {weights}: {cause}\n"
            "Check the network and the model's id, then try again: finished files are kept. "
            "Or set the model's `weights` parameter to a folder, starting with / or ./"
        ) from None
