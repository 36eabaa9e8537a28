"""Whether each file in a version's folder is what it should be, and which were not checked."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tritonlab_tools.doctor.formats import Format, format_of
from tritonlab_tools.doctor.models import Model
from tritonlab_tools.engines import vllm
from tritonlab_tools.findings import Finding, error, not_checked, rule, warning
from tritonlab_tools.repository.mounts import above, find_folder

MAX_FILES, MAX_NAMED, POINTER_BYTES = 5000, 6, 1024
_EXPORT = "Save it with torch.jit.trace(model.eval(), example).save(), or torch.jit.script."
# For each platform: the formats that it may be able to read, its name for them, and the fix.
_NEEDS = {
    "onnxruntime_onnx": (
        {Format.ONNX, Format.ORT, Format.UNKNOWN},
        "an ONNX model",
        "Export the model to ONNX, as with torch.onnx.export. Renaming does not convert it.",
    ),
    "pytorch_libtorch": ({Format.TORCHSCRIPT}, "TorchScript", _EXPORT),
    "tensorrt_plan": (
        {Format.UNKNOWN, Format.EMPTY},
        "a TensorRT plan",
        "Build one from an ONNX file with trtexec, in the image that will serve it.",
    ),
}
_COPY_AGAIN = "Copy or download the model again."
_FIXES = {
    Format.EMPTY: _COPY_AGAIN,
    Format.BROKEN_ZIP: _COPY_AGAIN,
    Format.WEB_PAGE: "Download the file itself, and not the page that shows it.",
    Format.ONNX: 'Name it model.onnx, and write backend: "onnxruntime" with no platform.',
    Format.TORCHSCRIPT: 'Name it model.pt, and write backend: "pytorch" with no platform.',
}


def lfs_pointer(path: Path) -> Finding:
    text = f"This is {Format.LFS_POINTER.value}."
    return error(path, 1, text, "Install Git LFS, and run: git lfs pull").named("lfs-pointer")


@rule("file-format")
def check_formats(model: Model) -> Iterator[Finding]:
    for path in filter(Path.is_file, model.model_files):
        kind = format_of(path)
        if kind is Format.LFS_POINTER:
            yield lfs_pointer(path)
        elif model.platform in _NEEDS and kind not in _NEEDS[model.platform][0]:
            _, wanted, fix = _NEEDS[model.platform]
            if kind is Format.PICKLE and path.with_name("model.py").exists():
                fix += ' Or, to have model.py load it, write runtime: "model.py"'
            text = f"Triton needs {wanted} here, but this file is {kind.value}."
            yield error(path, 1, text, _FIXES.get(kind, fix))


def check_other_files(model: Model) -> Iterator[Finding]:
    """Only warnings: the model may never read these, and a link may work in the container."""
    for folder in model.served_folders:
        files, needed = _files_in(folder), _opened(model) | set(model.model_files)
        if links := [path for path in files if not path.exists()]:
            text = f"These symbolic links are broken here: {_names(links, folder)}."
            fix = "Copy the files themselves, as with cp -L, or mount their targets."
            yield warning(folder, 1, text, fix).named("missing-file")
        if pointers := [path for path in files if path not in needed and _is_pointer(path)]:
            text = f"These are Git LFS pointers, and not the files: {_names(pointers, folder)}."
            yield warning(folder, 1, text, "Run: git lfs pull").named("lfs-pointer")


def note_unchecked(variants: list[Model]) -> Iterator[Finding]:
    """Of one model, under all its configs."""
    readable = [model for model in variants if model.config.complete]
    opened = {_absolute(path) for model in readable for path in _opened(model)}
    folders = {path for model in variants if not model.is_ensemble for path in model.served_folders}
    for folder in folders:
        files = [
            path
            for path in _files_in(folder)
            if opened.isdisjoint(map(_absolute, [path, path.parent]))
        ]
        if files := [path for path in files if path.suffix != ".md"]:
            yield not_checked(folder, _names(files, folder))


def _absolute(path: Path) -> str:
    return os.path.normpath(path.absolute())


def _opened(model: Model) -> set[Path]:
    """The files that some rule reads. A folder stands for the files in it."""
    if model.runs_own_python:
        return set(model.model_files)
    if model.platform in ("onnxruntime_onnx", "pytorch_libtorch"):
        graphs = model.graphs.items()
        data = {path.parent / name for path, graph in graphs for name in graph.external_data}
        return {*model.model_files, *data}
    if model.backend == vllm.BACKEND:
        return {folder / vllm.SETTINGS for folder in model.served_folders}
    parameters, repository = model.config.parameters, above(model.folder)
    if engine := find_folder(parameters.get("gpt_model_path", ""), repository):
        return {engine / "config.json"}
    checkpoint = find_folder(parameters.get("model_checkpoint_path", ""), repository)
    return {checkpoint} if checkpoint and (checkpoint / "config.ini").exists() else set()


def _files_in(folder: Path) -> list[Path]:
    def walk() -> Iterator[Path]:
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__")))
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))

    return list(islice(walk(), MAX_FILES))


def _is_pointer(path: Path) -> bool:
    small = path.is_file() and path.stat().st_size < POINTER_BYTES
    return small and os.access(path, os.R_OK) and format_of(path) is Format.LFS_POINTER


def _names(files: list[Path], folder: Path) -> str:
    more = f" and {len(files) - MAX_NAMED:,} more" if files[MAX_NAMED:] else ""
    return ", ".join(str(path.relative_to(folder)) for path in files[:MAX_NAMED]) + more
