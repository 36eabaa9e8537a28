"""Walk model repositories, and put every model under every config to every rule."""

from collections.abc import Iterator
from pathlib import Path

from tritonlab_tools.doctor import layout, scheduling, tensors
from tritonlab_tools.doctor.code import check_code
from tritonlab_tools.doctor.ensembles import check_ensemble
from tritonlab_tools.doctor.models import Model, Models
from tritonlab_tools.doctor.performance import check_slow_config
from tritonlab_tools.engines.fastertransformer import rules as fastertransformer
from tritonlab_tools.engines.tensorrt_llm import rules as tensorrt_llm
from tritonlab_tools.errors import LabError
from tritonlab_tools.findings import Finding, error, warning
from tritonlab_tools.repository.mounts import above

MAX_MODELS = 2000
_RULES = [
    layout.check_name_and_backend,
    layout.check_versions,
    layout.check_model_files,
    layout.check_named_files,
    tensors.check_tensors,
    tensors.check_batch_tensors,
    tensors.check_warm_up,
    scheduling.check_batchers,
    scheduling.check_instances,
    check_slow_config,
    check_code,
]


def examine(*paths: str | Path) -> list[Finding]:
    """All that is wrong with these repositories, served together. A path may be one model."""
    try:
        findings = set(_examine([Path(path).expanduser() for path in paths]))
    except OSError as problem:
        raise LabError(
            f"Cannot read {str(problem.filename)[:300]}: {problem.strerror}. Check that path."
        ) from None
    return sorted(findings, key=lambda f: (f.file, f.line, f.level, f.message))


def _examine(paths: list[Path]) -> Iterator[Finding]:
    folders: dict[str, Path] = {}
    neighbours: dict[str, Path] = {}  # of a model that is given alone: its steps may be there
    for path in {path.resolve(): path for path in paths}.values():
        alone = _is_one_model(path)
        for name, folder in _folders_in(above(path)).items() if alone else ():
            neighbours.setdefault(name, folder)
        for name, folder in ({path.resolve().name: path} if alone else _models_in(path)).items():
            if layout.is_stray(folder):
                yield layout.stray_folder(folder)
            elif folders.setdefault(name, folder) != folder:
                yield error(folder, 1, f"{folders[name]} has the same name.", "Rename one.")

    models = Models(neighbours | folders)
    for name, folder in folders.items():
        yield from layout.check_config_files(folder)
        names = [file.stem for file in sorted(folder.glob("configs/*.pbtxt"))]
        only_named = names and not (folder / "config.pbtxt").exists()
        if only_named:
            text = f"It has no config.pbtxt, so it needs --model-config-name {' or '.join(names)}."
            yield warning(folder, 1, text, "Add a config.pbtxt, if it should also load without.")
        for config_name in names if only_named else [None, *names]:
            yield from _check(models.get(name, config_name), models, config_name)


def _check(model: Model, models: Models, config_name: str | None) -> Iterator[Finding]:
    config, repository = model.config, above(model.folder)
    yield from config.findings
    if not config.complete:
        return
    for rule in _RULES:
        yield from rule(model)
    yield from tensorrt_llm.check_placeholders(config)
    yield from tensorrt_llm.check_engine(config, repository)
    yield from fastertransformer.check_config(config, repository)
    # Under a name that only a step has, the ensemble keeps this config and meets that one.
    names = [config_name, *(models.names_of_steps(model) if config_name is None else [])]
    for name in names:
        if models.get(model.name, name) is model:
            yield from check_ensemble(model, models, name)


def _is_one_model(path: Path) -> bool:
    if not path.is_dir():
        kind = "is a file" if path.exists() else "does not exist"
        raise LabError(f"{path} {kind}. Name the folder of a model repository, or of one model.")
    if (path / "config.pbtxt").is_file() or any(path.glob("configs/*.pbtxt")):
        return True
    return any(file.parent.name.isdigit() for file in path.glob("*/model.*"))


def _folders_in(path: Path) -> dict[str, Path]:
    return {folder.name: folder for folder in sorted(path.iterdir()) if folder.is_dir()}


def _models_in(path: Path) -> dict[str, Path]:
    folders = _folders_in(path)
    if len(folders) > MAX_MODELS:
        raise LabError(f"{path} has over {MAX_MODELS:,} folders. Is it really a model repository?")
    if all(map(layout.is_stray, folders.values())):
        below = next(path.glob("*/*/config.pbtxt"), None)
        advice = f"Try {below.parents[1]}." if below else "Each needs a folder, such as NAME/1/."
        raise LabError(f"{path} holds no model. {advice}")
    return folders
