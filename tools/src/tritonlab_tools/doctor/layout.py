"""Rules about a model's folders and files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tritonlab_tools.doctor.models import KNOWN, NOT_VERSIONS, Model
from tritonlab_tools.findings import Finding, closest, error, rule, warning
from tritonlab_tools.repository import is_plain
from tritonlab_tools.repository.releases import Release

_OTHER_BACKENDS = (
    *("fil", "dali", "vllm", "tensorrtllm", "fastertransformer", "hugectr", "hps", "paddle"),
    *("armnn_tflite", "identity", "repeat", "square"),
)
_NICKNAMES = {
    **dict.fromkeys(("onnx", "ort"), "onnxruntime"),
    **dict.fromkeys(("torch", "torchscript", "libtorch"), "pytorch"),
    "trt": "tensorrt",
    **{platform: backend for backend, platform, _ in KNOWN if platform},
}


def is_stray(folder: Path) -> bool:
    """Whether nothing in it suggests a model."""
    if (folder / "config.pbtxt").exists() or any(folder.glob("configs/*.pbtxt")):
        return False
    files = [file for _, _, file in KNOWN]
    signs = (path for path in folder.iterdir() if re.fullmatch(r"(?i)config\.pbtxt.*", path.name))
    numbered = (path for path in folder.iterdir() if path.name.isdigit() and path.is_dir())
    known = (path for file in files for path in (*folder.glob(file), *folder.glob(f"*/{file}")))
    return folder.name.startswith(".") or not (any(signs) or any(numbered) or any(known))


def stray_folder(folder: Path) -> Finding:
    return error(
        folder,
        1,
        f"Triton treats every folder here as a model, {folder.name!r} too. It fails to load, and "
        "by default that stops the whole server.",
        "Move it out of the repository, or name the models to load with --load-model.",
    ).named("stray-folder")


@rule("model-name")
def check_name(model: Model) -> Iterator[Finding]:
    config, message = model.config, model.message
    if message.name and message.name != model.name:
        yield config.error(
            ("name",),
            f"The name is {message.name!r}, but the folder is {model.name!r}.",
            "Delete this line, or make the two the same.",
        )
    if model.backend == "python" and not is_plain(model.name):
        yield error(
            model.folder,
            1,
            f"The Python backend cannot start a model named {model.name!r}.",
            "Rename the folder, using only A-Z, a-z, digits, '.', '_' and '-'.",
        )


@rule("backend")
def check_backend(model: Model) -> Iterator[Finding]:
    config, message = model.config, model.message
    if not config.knows("backend", "platform") or "${" in message.backend:
        return
    pairs = {(backend, platform) for backend, platform, _ in KNOWN if platform}
    if model.is_ensemble and message.backend:
        yield config.error(("backend",), "An ensemble has no backend.", "Delete this line.")
    elif model.is_ensemble and _names_a_backends_file(model):
        yield config.error(
            ("default_model_filename",),
            "Triton infers a backend from this file's name, and an ensemble may have none.",
            "Delete this line.",
        )
    elif not model.backend and message.platform and not model.is_ensemble:
        meant = closest(message.platform, ["ensemble", *(platform for _, platform in pairs)])
        fix = f"Write {meant!r}." if meant else f'Write backend: "{message.platform}" instead.'
        yield config.error(("platform",), f"There is no platform {message.platform!r}.", fix)
    elif not model.backend and not model.is_ensemble:
        yield error(
            config.path if config.path.exists() else model.folder,
            1,
            "No backend is named, and Triton cannot tell it from the files.",
            _how_to_name_a_backend(model),
        )
    elif model.backend in dict(pairs) and (model.backend, model.platform) not in pairs:
        yield config.error(
            ("platform",),
            f"The platform {model.platform!r} is not one of the backend {model.backend!r}.",
            "Delete this line.",
        )
    elif model.backend == "python" and message.platform:
        yield config.warning(
            ("platform",),
            f"With a platform, Triton looks for a handler named {message.platform!r} among the "
            "Python backend's own files.",
            "Delete this line, unless you installed such a handler.",
        )
    elif model.backend:
        yield from _check_backend_name(model)


def _names_a_backends_file(model: Model) -> bool:
    file = model.message.default_model_filename
    if file == "model.pt2":
        return model.config.release.image >= "26.03"
    # TensorFlow's files count only in a config with no platform.
    return any(file == usual and backend != "tensorflow" for backend, _, usual in KNOWN)


def _how_to_name_a_backend(model: Model) -> str:
    if model.message.ensemble_scheduling.step:
        return 'Write platform: "ensemble" in config.pbtxt.'
    for backend, _, usual in KNOWN:
        for path in sorted(model.folder.glob(f"**/*{Path(usual).suffix}"))[:1]:
            return (
                f"Make {path.relative_to(model.folder)} the file 1/{usual}. Or write "
                f'backend: "{backend}" in config.pbtxt, with any other name as '
                "default_model_filename."
            )
    return 'Name it in config.pbtxt, such as: backend: "python"'


def _check_backend_name(model: Model) -> Iterator[Finding]:
    known = [*(backend for backend, _, _ in KNOWN), *_OTHER_BACKENDS]
    if model.backend in known or any(model.folder.glob("**/libtriton_*.so")):
        return
    # Anyone can write a backend, so an unknown name is sure to be wrong only if the files show it.
    # A backend that is written in Python keeps its model.py with itself, and not with the model.
    has_code = any(path.is_file() for path in model.code_files if path.name == "model.py")
    meant = _NICKNAMES.get(model.backend.lower()) or closest(model.backend, known)
    meant = "python" if has_code and not model.message.runtime else meant
    files = [file for backend, _, file in KNOWN if backend == meant]
    sure = any(path for file in files for path in model.folder.glob(f"*/{file}"))
    yield (model.config.error if sure else model.config.warning)(
        ("backend",),
        f"NVIDIA ships no backend named {model.backend!r}.",
        f"Write {meant!r}." if sure else "Check that your server has it in its backends folder.",
    )


@rule("triton-version")
def check_release(model: Model) -> Iterator[Finding]:
    config, release = model.config, model.config.release
    file = config.path if config.path.exists() else model.folder
    line = config.line(("platform" if model.message.platform else "backend",))
    if model.platform == "torch_aoti":
        fix = "Save the model as TorchScript or ONNX."
        yield from release.lacks("The platform torch_aoti", "26.03", file, line, fix)
    elif model.backend == "tensorflow" and release.image >= "25.03":
        text = f"NVIDIA's Triton {release.image} has no TensorFlow backend. The last was 25.02."
        yield error(file, line, text, "Convert the model to ONNX, or build that backend yourself.")


@rule("config-file")
def check_config_files(folder: Path, release: Release) -> Iterator[Finding]:
    usual = folder / "config.pbtxt"
    if not usual.exists() and any(folder.glob("configs/*.pbtxt")):
        fix = "Move one config to config.pbtxt."
        yield from release.lacks("A config in configs/", "24.05", folder, 1, fix)
    for path in sorted([*folder.iterdir(), *([] if usual.exists() else folder.glob("[0-9]*/*"))]):
        if path != usual and re.fullmatch(r"(?i).*\.pbtxt|config\.pb.*", path.name):
            yield warning(
                path,
                1,
                "Triton does not read this file.",
                "It reads MODEL/config.pbtxt, or MODEL/configs/NAME.pbtxt for that config name.",
            )


@rule("versions")
def check_versions(model: Model) -> Iterator[Finding]:
    config, folder = model.config, model.folder
    if not config.knows("version_policy"):
        return
    near_misses = [
        name
        for name in model.subfolders
        if re.fullmatch(r"(?i)(v|version)?[ _-]?[0-9]+", name) and not re.match("0$|[1-9]", name)
    ]
    for name in near_misses:
        yield (warning if model.versions else error)(
            folder / name,
            1,
            f"Triton ignores {name!r}: a version's folder is a plain number, with no leading zero.",
            f"Rename it to {int(re.sub('[^0-9]', '', name)[:18])}.",
        )
    if not model.versions and not near_misses:
        others = [name for name in model.subfolders if name not in NOT_VERSIONS]
        yield error(
            folder,
            1,
            f"There is no version folder{f', only {others}' if others else ''}.",
            "Make a folder named 1, with the model's files in it. An ensemble needs one too: "
            "put any file there, as git keeps no empty folder.",
        )
    wanted = model.message.version_policy.specific.versions
    missing = [version for version in wanted if version not in model.versions]
    if model.versions and (missing or not model.served_versions):
        yield (config.warning if model.served_versions else config.error)(
            ("version_policy",),
            f"version_policy asks for {missing or 'no version'}, and the folder has "
            f"{model.versions}.",
            "Name a version that exists.",
        )


def _made_by_the_course(file: Path) -> Finding | None:
    """The course keeps FILE.from in place of a file that is too large for git."""
    pointer = Path(f"{file}.from")
    if not os.path.exists(pointer):
        return None
    text = f"{file.name} is not here, so it was not checked. tritonlab supplies it when it serves."
    return warning(pointer, 1, text, "For any other server, copy the file that this one names.")


@rule("missing-file")
def check_model_files(model: Model) -> Iterator[Finding]:
    message = model.message
    usual = [file for backend, _, file in KNOWN if backend == model.backend]
    if model.backend == "pytorch":
        usual = ["model.pt2"] if model.platform == "torch_aoti" else ["model.pt", "model.py"]
    if not usual or (model.backend == "python" and not model.runs_own_python):
        return
    if not model.config.knows("default_model_filename", "version_policy"):
        return
    names = [message.default_model_filename] if message.default_model_filename else usual
    for version in model.served_versions:
        place = model.folder / str(version)
        if any(os.path.lexists(place / n) for n in (*names, *message.cc_model_filenames.values())):
            continue
        if made_later := _made_by_the_course(place / names[0]):
            yield made_later
            continue
        held = sorted(path.name for path in place.glob("[!._]*"))[:5]
        text = f"{place / names[0]} does not exist{f'; that folder has {held}' if held else ''}."
        text += " Triton 2.51 then hangs." if model.backend == "python" else ""
        fix = "Put the file there, or name the right one with default_model_filename."
        if message.default_model_filename:
            yield model.config.error(("default_model_filename",), text, fix)
        else:
            yield error(place, 1, text, fix)
    for path in model.model_files if model.backend == "onnxruntime" else []:
        if path.parent not in model.served_folders and path.parent.is_dir() and not path.exists():
            text = f"{path} does not exist."
            yield error(path.parent, 1, text, "Put the file there, with its external data.")


@rule("missing-file")
def check_named_files(model: Model) -> Iterator[Finding]:
    config = model.config
    for number, output in enumerate(model.message.output):
        if output.label_filename and not os.path.exists(model.folder / output.label_filename):
            yield _made_by_the_course(model.folder / output.label_filename) or config.error(
                ("output", number, "label_filename"),
                f"The label file {output.label_filename!r} does not exist.",
                "Put it beside config.pbtxt.",
            )
    written = config.parameters.get("EXECUTION_ENV_PATH")
    if written is None or model.backend != "python":
        return
    place, start = ("parameters", "EXECUTION_ENV_PATH"), "$$TRITON_MODEL_DIRECTORY"
    path = written.replace(start, str(model.folder), 1)
    if os.path.exists(path) and (written.startswith((start, "/"))):
        return
    if written.startswith(start) or "TRITON_MODEL_DIRECTORY" in written:
        text = f"The packed environment {path!r} does not exist."
        yield config.error(place, text, f"Pack it there. The path must start with {start}/")
    else:
        yield config.warning(
            place,
            f"{written!r} is not found from here, and depends on where the server runs.",
            f"Put the archive beside config.pbtxt, and write {start}/NAME.tar.gz",
        )
