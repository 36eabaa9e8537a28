"""Derive the shared server's model repository from the course's.

Where the shared server lacks one of a model's configs, the learner's own server runs all of them,
so that a lesson never compares two machines.
"""

import shutil
import tomllib
from pathlib import Path
from typing import Any

from tritonlab import LabError, material, weights
from tritonlab.sharing import guard
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository

MODELS = "shared-models"
_COURSE = material.ROOT / "model_repository"


def variant_name(folder: Path, config_name: str | None) -> str:
    """What the shared server calls this model under a config other than the server's own."""
    path = repository.config_path(folder, config_name)
    return f"{folder.name}--{'default' if path.parent == folder else path.stem}"


def config_or_none(name: str | None) -> str | None:
    """Compose cannot leave a flag out, so it says "default", which no model's configs/ has."""
    return None if name in ("", "default") else name


def _compared() -> dict[str, Any]:
    return tomllib.loads((material.ROOT / "configs/shared.toml").read_text(encoding="utf-8"))


def optional_configs(model: str) -> list[str | None]:
    """The configs that lessons compare, if only the gpu track's shared server has this model."""
    return list(map(config_or_none, _compared()["gpu"].get(model, [])))


def telling_parameters(folder: Path) -> list[str]:
    """Those by which this model's configs differ. Not `weights`, which a track may replace."""
    names = [None, *(path.stem for path in folder.glob("configs/*.pbtxt"))]
    each = [set(repository.parameters(repository.read_config(folder, n)).items()) for n in names]
    return sorted({key for key, _ in set.union(*each) - set.intersection(*each)} - {"weights"})


def plan(track: Track, config_name: str | None) -> dict[str, tuple[Path, str | None]]:
    """Each model to serve, with the course's folder and the config that it comes from."""
    compared = _compared()
    gpu_only = compared.pop("gpu")
    compared |= gpu_only if track.name == "gpu" else {}
    models = {name: track.models.get(name, name) for name in [*track.models, *compared]}
    served = {model: (_COURSE / model, config_name) for model in models.values()}
    if config_name is not None:
        repository.require_config_name([folder for folder, _ in served.values()], config_name)
    for name, configs in compared.items():
        folder = _COURSE / models[name]
        for config in configs:
            if variant_name(folder, config) != variant_name(folder, config_name):
                served[variant_name(folder, config)] = (folder, config)
    return served


def prepare(folder: Path, track: Track, config_name: str | None) -> None:
    """Get the weights, and fill `folder` with what a shared Triton is started on."""
    served = plan(track, config_name)
    if (folder / MODELS).exists() and not (folder / guard.GUARD).exists():
        raise LabError(f"{folder / MODELS} was not made by tritonlab. Choose another folder.")
    overrides = {
        name: weights.prepare_model(source, track, config)
        for name, (source, config) in served.items()
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        guard.write_guard(folder)
        shutil.rmtree(folder / MODELS, ignore_errors=True)
        for name, (source, config) in served.items():
            _copy_model(source, folder / MODELS / name, config, overrides[name])
    except OSError as error:
        raise LabError(f"Cannot write to {folder}: {error.strerror}. Choose another.") from None


def _copy_model(source: Path, target: Path, config: str | None, override: dict[str, str]) -> None:
    is_variant = target.name != source.name
    # A variant has one config, so that the server's --model-config-name cannot change it.
    skipped = shutil.ignore_patterns("__pycache__", *(["configs"] if is_variant else []))
    shutil.copytree(source, target, ignore=skipped)
    weights.fill_in(target)
    chosen = repository.config_path(source, config)
    text = chosen.read_text(encoding="utf-8")
    old = repository.parameters(repository.read_config(source, config))
    for key, value in override.items():
        text = text.replace(f'"{old[key]}"', f'"{value}"')
    written = target / ("config.pbtxt" if is_variant else chosen.relative_to(source))
    written.write_text(text, encoding="utf-8")
