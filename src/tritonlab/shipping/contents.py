"""Copy a model, and the weights that it would otherwise fetch, into a build folder."""

import ast
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from tritonlab import LabError, material, weights
from tritonlab.settings import cache_folder
from tritonlab.shipping.requirements import sources_in
from tritonlab.weights import hub
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository
from tritonlab_tools.doctor.source import Source

# Hidden files include .git and .env, which must never reach an image.
_LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "*.pyc")
_HUB_ID = r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?"
_DOWNLOADS = (
    "from_pretrained",
    "snapshot_download",
    "hf_hub_download",
    "SentenceTransformer",
    "pipeline",
)
_WEIGHTS = (".safetensors", ".bin", ".pt", ".onnx", ".json", ".model")


def add_model(folder: Path, build: Path, track: Track) -> None:
    """With all of its versions and configs, since the chart can choose any config."""
    copy = build / "models" / folder.name
    shutil.copytree(folder, copy, ignore=_LEFT_OUT, copy_function=_copy_file)
    for inner in [copy, *copy.rglob("*/")]:
        inner.chmod(0o755)  # the original may be read-only
    weights.fill_in(copy)
    for pointer in weights.pointers.read_pointers(copy):
        if pointer.exists():
            Path(f"{pointer}{material.POINTER}").unlink()
    for version in copy.glob("[0-9]*/"):
        if not any(version.iterdir()):  # an ensemble's. S3 and git keep no empty folder.
            (version / "README.md").write_text("Triton needs this folder, though it is empty.\n")
    for config_name in [None, *(path.stem for path in sorted(copy.glob("configs/*.pbtxt")))]:
        _add_named_weights(copy, config_name, build, track)
    sources = list(sources_in(folder))
    for model in dict.fromkeys(_hub_ids_in(sources)):
        _add_if_on_the_hub(model, copy, build)
    _warn_of_what_is_left(folder, sources)


def _warn_of_what_is_left(folder: Path, sources: list[Source]) -> None:
    parameters = repository.parameters(repository.read_config(folder))
    words = {word for source in sources for word in source.words}
    words |= {value for key, value in parameters.items() if key != "weights"}
    for word in sorted(words):
        is_path = re.fullmatch(r"(~|/(?!dev/|proc/|sys/)[^/]+)/[^\0\n]+", word)
        if is_path and (word.startswith("~") or os.path.lexists(word)):
            print(f"Warning: {folder.name} names {word}, which is outside it, and was not copied.")
    named = any(re.search("weights|tokenizer", key) for key in parameters)
    has_files = any(file.suffix in _WEIGHTS for file in material.files_in(folder))
    loads = any(source.calls(*_DOWNLOADS) for source in sources)
    if loads and not (named or has_files or any(_hub_ids_in(sources))):
        print(
            f"Warning: {folder.name} loads a model, but no weights were found for it. Name them "
            "in the code as OWNER/NAME, or put them in the model's folder."
        )


def _copy_file(source: str, target: str) -> None:
    shutil.copy(source, target)
    Path(target).chmod(Path(target).stat().st_mode | 0o600)


def _add_named_weights(copy: Path, config_name: str | None, build: Path, track: Track) -> None:
    parameters = repository.parameters(repository.read_config(copy, config_name))
    for key, named in parameters.items():
        value = named
        if key == "weights":
            value = weights.prepare_model(copy, track, config_name).get(key, named)
        if value.startswith("$TRITONLAB_CACHE/") and ".." not in value:
            weights.prepare(value)
            made = weights.as_folder(value)
            _add_folder(made, build / "weights/made" / made.relative_to(cache_folder()))
        elif key == "weights" and value.startswith(("/", ".", "$")):
            # Named after its path, so that configs and models which share it share one copy.
            own = f"weights/own/{hashlib.sha256(value.encode()).hexdigest()[:8]}"
            _add_folder(weights.as_folder(value), build / own)
            value = f"/{own}"
        elif key == "weights" and re.fullmatch(_HUB_ID, value):
            _add_download(value, build)
        elif re.search("weights|tokenizer", key) and re.fullmatch(_HUB_ID, value):
            _add_if_on_the_hub(value, copy, build)
        if value != named:
            _replace(repository.config_path(copy, config_name), named, value)


def _replace(config: Path, old: str, new: str) -> None:
    quoted = rb"""(["'])%s\1""" % re.escape(old.encode())
    text, count = re.subn(quoted, f'"{new}"'.encode(), config.read_bytes())
    if not count:
        raise LabError(f"Cannot find {old!r} in {config.name}. Write it as one plain string.")
    config.write_bytes(text)


def _add_folder(source: Path, target: Path) -> None:
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise LabError(f"OUT is inside the weights folder {source}. Choose another OUT.")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=_LEFT_OUT, copy_function=_copy_file)
        else:
            _copy_file(str(source), str(target))


def _add_if_on_the_hub(name: str, copy: Path, build: Path) -> None:
    """For what only looks like a hub id. It may be a path, or in code that never runs."""
    if not any((folder / name).exists() for folder in [copy, *copy.glob("*/")]):
        try:
            _add_download(name, build)
        except LabError as error:
            cause = str(error).partition("\n")[0]
            print(f"Warning: {copy.name} names weights that the image will lack. {cause}")


def _add_download(model: str, build: Path) -> None:
    """In the layout of Hugging Face's cache, so that the model's code needs no change."""
    snapshot = hub.download(model)
    cached = snapshot.parents[1]
    target = build / "weights/hub" / cached.name
    _add_folder(snapshot, target / "snapshots" / snapshot.name)
    if (revision := model.partition("@")[2] or "main") != snapshot.name:
        (target / "refs").mkdir(exist_ok=True)
        (target / "refs" / revision).write_text(snapshot.name)


def _hub_ids_in(sources: list[Source]) -> Iterator[str]:
    for source in sources:
        for call in source.calls(*_DOWNLOADS):
            given: dict[str | None, ast.expr] = {each.arg: each.value for each in call.keywords}
            revision = source.text_of(given["revision"]) if "revision" in given else None
            for argument in [*call.args[:2], *filter(None, map(given.get, ("model", "repo_id")))]:
                if re.fullmatch(_HUB_ID, model := source.text_of(argument) or ""):
                    yield f"{model}@{revision}" if revision else model
                    break
