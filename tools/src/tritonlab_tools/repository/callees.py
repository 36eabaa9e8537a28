"""Which model calls which."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tritonlab_tools import repository


def mentioned_models(config: dict[str, Any], in_parameters: bool = True) -> list[str]:
    """What may name a model that this one calls: its ensemble's steps, and its parameters."""
    steps = config.get("ensemble_scheduling", {}).get("step", [])
    names = [step.get("model_name") for step in steps]
    return [*names, *repository.parameters(config).values()] if in_parameters else names


def with_called_models(
    repositories: list[Path], names: Iterable[str], config_name: str | None
) -> list[str]:
    """`names` and every model they call: ensemble steps, and what a BLS model's parameters name."""
    models = repository.find_models(repositories)
    found = list(dict.fromkeys(names))
    for name in found:  # grows while we walk it
        folder = repository.model_folder(repositories, name)
        config = repository.read_config(folder, config_name)
        for called in mentioned_models(config, in_parameters=_makes_requests(folder)):
            if called in models and called not in found:
                found.append(called)
    return found


def _makes_requests(folder: Path) -> bool:
    files = filter(Path.is_file, folder.rglob("*.py"))
    return any(b"InferenceRequest(" in file.read_bytes() for file in files)
