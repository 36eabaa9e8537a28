"""Write the folder from which Docker builds an image of a model repository."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.shipping import build_folder, contents, health_requests, recipe, requirements
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository
from tritonlab_tools.doctor import examine
from tritonlab_tools.errors import LoadError
from tritonlab_tools.findings import printable
from tritonlab_tools.repository import callees

HEALTH_CHECK = material.ROOT / "deploy/triton/files/health.py"
_ENGINES = {"vllm", "tensorrtllm", "fastertransformer"}


def package_folder(
    source: Path,
    out: Path,
    names: Sequence[str],
    config_name: str | None,
    input_data: Path | None,
    s3: str | None,
    track: Track,
) -> recipe.Image:
    """With `s3`, the image reads its models from that address, and OUT/models is for uploading."""
    image = _plan(out, config_name, s3)
    everything = repository.find_models([source])
    if not everything:
        raise LabError(f"{source} holds no model. Each needs a folder, such as NAME/1/model.py.")
    here, there = source.resolve(), out.resolve()
    if here.is_relative_to(there) or there.is_relative_to(here):
        raise LabError(f"{source} and {out} are one inside the other. Choose another OUT.")
    build_folder.require_ours(out)
    try:
        folders = _with_callees(source, list(names or everything), config_name)
    except LoadError:  # a config that cannot be read, of which the doctor can say more
        _consult_doctor([everything[name] for name in names or everything if name in everything])
        raise
    if config_name is not None:
        repository.require_config_name(folders, config_name)
    _consult_doctor(folders)

    image.models = list(dict.fromkeys(names)) or _called_by_none(source, folders, config_name)
    configs = [repository.read_config(folder, config_name) for folder in folders]
    groups = [group for config in configs for group in config.get("instance_group", [])]
    image.needs_gpu = any(group.get("kind") == "KIND_GPU" for group in groups)
    for backend in sorted({config.get("backend", "") for config in configs} & _ENGINES):
        image.needs_gpu = True
        print(
            f"Warning: the default base image has no {backend} backend, and an engine's weights "
            "are not copied. Build with --build-arg TRITON_BASE=IMAGE, and mount the weights."
        )
    image.requirements = requirements.for_models(source, folders, config_name)
    with build_folder.replacing(out) as new:
        _add_health_check(new)
        if input_data:
            image.sampled = health_requests.write(
                source, image.models, config_name, input_data, track, new / "health"
            )
        for folder in folders:
            contents.add_model(folder, new, track)
        recipe.write(image, new)
    return image


def package_bucket(address: str, out: Path, config_name: str | None) -> recipe.Image:
    """For models that are in S3 already. Nothing is read from there."""
    image = _plan(out, config_name, address)
    build_folder.require_ours(out)
    with build_folder.replacing(out) as new:
        _add_health_check(new)
        recipe.write(image, new)
    return image


def _plan(out: Path, config_name: str | None, s3: str | None) -> recipe.Image:
    if s3 is not None and not re.fullmatch(r"s3://(https?://)?\w[\w.:/-]*", s3, re.ASCII):
        raise LabError(
            f"Triton cannot use the address {s3!r}. Write s3://BUCKET/PATH, or for your own store "
            "s3://HOST:PORT/BUCKET/PATH, with only letters, digits, '.', '_' and '-' in each part."
        )
    if config_name is not None and not re.fullmatch(r"[\w.+-]+", config_name, re.ASCII):
        raise LabError(
            f"{config_name!r} cannot be a config's name. Use letters, digits, '.', '_' and '-'."
        )
    name = "-".join(re.findall("[a-z0-9]+", out.resolve().name.lower()[:40])) or "models"
    return recipe.Image(name, config_name, s3)


def _with_callees(source: Path, names: list[str], config_name: str | None) -> list[Path]:
    """Under any config, since the chart can choose another."""
    found = callees.with_called_models([source], names, config_name)
    others = {path.stem for name in found for path in (source / name).glob("configs/*.pbtxt")}
    for other in [None, *sorted(others)]:
        found = callees.with_called_models([source], found, other)
    return [source / name for name in found]


def _called_by_none(source: Path, folders: list[Path], config_name: str | None) -> list[str]:
    names = [folder.name for folder in folders]
    reached = [callees.with_called_models([source], [name], config_name)[1:] for name in names]
    return [name for name in names if not any(name in each for each in reached)] or names


def _consult_doctor(folders: list[Path]) -> None:
    # Whether this machine has a GPU, or a package, says nothing about the image.
    ignored = ["gpu-kind", "missing-package"]
    findings = examine(*folders, triton_version=recipe.TRITON_TAG, ignore=ignored)
    findings = [each for each in findings if not each.file.endswith(material.POINTER)]  # filled in
    print("\n".join(map(str, findings)) or "The doctor has nothing to report.")
    if errors := sorted({printable(each.file) for each in findings if each.level == "error"}):
        raise LabError(f"Nothing was written. Correct the errors in {', '.join(errors)} first.")


def _add_health_check(new: Path) -> None:
    (new / "health").mkdir()
    shutil.copyfile(HEALTH_CHECK, new / "health" / HEALTH_CHECK.name)
