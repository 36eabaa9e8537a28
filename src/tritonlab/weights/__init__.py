"""Get a model's weights ready before Triton loads it, where progress and errors can be seen."""

import os
import re
from functools import partial
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.settings import cache_folder
from tritonlab.weights import cache, formats, hub, pointers, recipes
from tritonlab.weights.tracks import Track, load_track, models_with_roles, own_track
from tritonlab_tools import repository

_CACHE = "$TRITONLAB_CACHE/"


def prepare_model(
    folder: Path, track: Track, config_name: str | None = None, instead: str | None = None
) -> dict[str, str]:
    """Prepare this model's weights, or others `instead`. Returns what the track overrides."""
    if weights := instead or _weights_of(folder, track, config_name):
        prepare(weights)
    return {"weights": weights} if weights == track.weights.get(folder.name) else {}


def made_folder(folder: Path, config_name: str | None) -> Path:
    if config_name:
        repository.require_config_name([folder], config_name)
    weights = repository.parameters(repository.read_config(folder, config_name)).get("weights", "")
    if not _recipe_of(weights):
        raise LabError(f"The course makes no weights for {folder.name}. Try lab.download(HUB_ID).")
    prepare(weights)
    return as_folder(weights)


def fill_in(folder: Path) -> None:
    """Make each file that this model has a pointer for. One that is there stays as it is."""
    for file, source in pointers.read_pointers(folder).items():
        made = source.rpartition("/")[0]
        if _recipe_of(made) and not file.exists():
            prepare(made)
            pointers.copy_whole(as_folder(source), file)


def prepare_local(track: Track) -> None:
    """Prepare the first lessons' models: with a shared server, only the small ones."""
    track = own_track(track)
    for role in ("language-id", "translator"):  # those of lessons 01 and 02
        prepare_model(material.ROOT / "model_repository" / track.models[role], track)


def prepare_track(track: Track) -> None:
    """Prepare every model but those of other tracks, under all of its configs."""
    for weights in weights_of_track(track):
        prepare(weights)


def prepare(weights: str, thorough: bool = False) -> None:
    """Download or make `weights`, unless they are here and whole. `thorough` reads every byte."""
    if recipe := _recipe_of(weights):
        name = weights.removeprefix(_CACHE)
        cache.make_once(name, partial(recipe.make, name), recipe.files, thorough)
    elif weights.startswith(("/", ".", "$")):
        _require_own_folder(as_folder(weights))
    elif "/" in weights:  # anything else is some other model's own use of the name
        hub.download(weights, thorough)


def find_problem(weights: str) -> str | None:
    """Why `prepare` would have to download or make one of the course's weights."""
    if recipe := _recipe_of(weights):
        return cache.find_damage(as_folder(weights), recipe.files, thorough=True)
    if not (folder := hub.downloaded(weights)):
        return f"{weights} is missing, or lacks a file"
    return "; ".join(f"{file} is damaged" for file in hub.damaged_files(folder, thorough=True))


def source_folder(model: str) -> str:
    """`model` if it is a folder, or else its download: at the course's revision, if it has one."""
    if Path(model).expanduser().is_dir():
        return str(Path(model).expanduser())
    return str(hub.download(_at_course_revision(model) or model))


def tokenizer_source(model: str) -> tuple[str, str | None]:
    """A folder or a hub id, and its revision. Unlike `source_folder`, it spares others' weights."""
    if Path(model).expanduser().is_dir() or _at_course_revision(model):
        return source_folder(model), None
    hub_id, _, revision = model.partition("@")
    return hub_id, revision or None


def _at_course_revision(model: str) -> str | None:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?", model):
        raise LabError(
            f"{model!r} is neither a folder nor a hub id. Write OWNER/NAME, such as "
            "google-t5/t5-small, with @REVISION if you like."
        )
    used = weights_of_track(load_track("cpu"))
    used += ["/".join(weights.split("/")[2:4]) for weights in used if _recipe_of(weights)]
    pinned = (weights for weights in used if weights.lower().startswith(f"{model.lower()}@"))
    return next(pinned, None)


def weights_of_track(track: Track) -> list[str]:
    models = repository.find_models(material.ROOT / name for name in material.REPOSITORIES)
    of_other_tracks = models_with_roles() - set(track.models.values())
    named = (
        _weights_of(folder, track, config_name)
        for name, folder in models.items()
        if name not in of_other_tracks
        for config_name in [None, *(path.stem for path in folder.glob("configs/*.pbtxt"))]
    )
    sources = (
        each for folder in models.values() for each in pointers.read_pointers(folder).values()
    )
    pointed_at = (source.rpartition("/")[0] for source in sources)
    return list(dict.fromkeys(filter(None, [*named, *pointed_at])))


def as_folder(weights: str) -> Path:
    return Path(os.path.expandvars(weights.replace(_CACHE, f"{cache_folder()}/")))


def _weights_of(folder: Path, track: Track, config_name: str | None) -> str:
    parameters = repository.parameters(repository.read_config(folder, config_name))
    # The real engine's path is one in its own container, so only ours is prepared.
    if _recipe_of(checkpoint := parameters.get("model_checkpoint_path", "")):
        return checkpoint
    weights = parameters.get("weights", "")
    # Weights that the user chose stay, on any track.
    return track.weights.get(folder.name, weights) if weights.startswith(_CACHE) else weights


def _recipe_of(weights: str) -> recipes.Recipe | None:
    return recipes.find_recipe(weights.removeprefix(_CACHE)) if weights.startswith(_CACHE) else None


def _require_own_folder(folder: Path) -> None:
    if not folder.exists():
        raise LabError(
            f"The weights folder {folder} does not exist. "
            "Correct the `weights` parameter in the model's config."
        )
    for file in (*folder.glob("*.safetensors"), *folder.glob("model.bin")):
        if not formats.is_whole(file):
            raise LabError(f"{file} is cut short or cannot be read. Copy or make it again.")
