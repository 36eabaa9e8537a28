"""What goes wrong between a TensorRT-LLM engine, its Triton config and its launch.

The rules follow the backend's source at 0.18.2. None has been tried on a GPU.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritonclient.grpc.model_config_pb2 import TYPE_FP16, TYPE_FP32, DataType, ModelInstanceGroup

from tritonlab_tools import repository
from tritonlab_tools.engines.tensorrt_llm import IN_FLIGHT, STATIC
from tritonlab_tools.engines.tensorrt_llm.scripts import Command, read_commands
from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_json
from tritonlab_tools.findings import Finding, error, warning
from tritonlab_tools.repository.config_file import PLACEHOLDER, ConfigFile
from tritonlab_tools.repository.mounts import above, find_folder

MAX_CONFIG_BYTES = 1_000_000
BACKEND = "tensorrtllm"
# The TensorRT-LLM in each of NVIDIA's images, from Triton's compatibility.md.
RELEASES = {
    **{"24.04": "0.9.0", "24.05": "0.9.0", "24.06": "0.10.0", "24.07": "0.11.0"},
    **{"24.08": "0.12.0", "24.09": "0.13.0", "24.10": "0.14.0", "24.11": "0.15.0"},
    **{"24.12": "0.16.0", "25.01": "0.17.0", "25.02": "0.17.0", "25.03": "0.18.0"},
    **{"25.04": "0.18.2", "25.05": "0.19.0", "25.06": "0.20.0", "25.07": "0.20.0"},
    **{"25.08": "0.21.0", "25.09": "1.0.0", "25.10": "1.0.0", "25.11": "1.0.3"},
    **{"25.12": "1.1.0", "26.01": "1.1.0", "26.02": "1.1.0", "26.03": "1.2.0"},
    **dict.fromkeys(("26.04", "26.05", "26.06", "26.07"), "1.2.1"),
}
_IMAGE = re.compile(r"tritonserver:(\d\d\.\d\d)-trtllm")
_NEVER_OPTIONAL = ("gpt_model_path", "gpt_model_type")


@dataclass(frozen=True)
class Engine:
    version: str
    tp: int
    pp: int
    max_batch_size: int
    paged: bool
    logits: str


def audit_folder(folder: Path) -> list[Finding]:
    models = folder / "model_repository"
    if not models.is_dir():
        raise LabError(f"{folder} has no model_repository/. Name the folder that holds it.")
    findings: list[Finding] = []
    for model in repository.find_models([models]).values():
        config = ConfigFile(model / "config.pbtxt")
        findings += [*config.findings, *check_placeholders(config), *check_engine(config, models)]
    return sorted(set(findings), key=lambda finding: (finding.file, finding.line))


def check_placeholders(config: ConfigFile) -> Iterator[Finding]:
    """Inside quotes a variable parses, so Triton itself never notices."""
    fix = "Write a value in its place."
    if unfilled := PLACEHOLDER.search(config.message.backend):
        yield config.error(("backend",), f"The backend is still {unfilled[0]}.", fix)
    for key, value in sorted(config.parameters.items()):
        if unfilled := PLACEHOLDER.search(value):
            message = f"The parameter {key} still holds the template variable {unfilled[0]}."
            if key in _NEVER_OPTIONAL and config.message.backend == BACKEND:
                yield config.error(("parameters", key), message, fix)
            else:
                advice = f"{fix} Or delete the parameter, if its default is what you want."
                yield config.warning(("parameters", key), message, advice)


def check_engine(config: ConfigFile, models: Path) -> Iterator[Finding]:
    """Shell scripts beside the repository are taken to be those that build and launch it."""
    if config.message.backend != BACKEND or not config.knows("parameters"):
        return
    scripts = [path for path in sorted(above(models).glob("*.sh")) if path.is_file()]
    commands = [command for path in scripts for command in read_commands(path)]
    engine = None
    if folder := find_folder(config.parameters.get("gpt_model_path", ""), models):
        try:
            engine = read_engine(folder)
        except LabError as problem:
            yield config.error(("parameters", "gpt_model_path"), str(problem), "Build it again.")
    yield from _check_config(config, engine)
    for command in commands:
        yield from _check_build(command)
        if engine:
            yield from _check_world_size(command, engine)
            yield from _check_version(command, engine)


def read_engine(folder: Path) -> Engine | None:
    content = read_json(folder / "config.json", MAX_CONFIG_BYTES)

    def value(*keys: str, default: Any) -> Any:
        found: Any = content
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if type(found) is type(default) else default

    if "builder_config" in content:  # the layout before 0.8
        return None
    if "build_config" not in content:
        raise LabError(f"{folder} holds a config.json that trtllm-build did not write.")
    return Engine(
        version=value("version", default=""),
        tp=value("pretrained_config", "mapping", "tp_size", default=1),
        pp=value("pretrained_config", "mapping", "pp_size", default=1),
        max_batch_size=value("build_config", "max_batch_size", default=0),
        paged=value("build_config", "plugin_config", "paged_kv_cache", default=True),
        logits=value("pretrained_config", "logits_dtype", default="float32"),
    )


def _check_config(config: ConfigFile, engine: Engine | None) -> Iterator[Finding]:
    groups = config.message.instance_group
    wrong = [n for n, group in enumerate(groups) if group.kind != ModelInstanceGroup.KIND_CPU]
    if (wrong or not groups) and config.knows("instance_group"):
        several = engine is not None and engine.tp * engine.pp > 1
        yield (config.error if several else config.warning)(
            ("instance_group", *wrong[:1], "kind"),
            "Without KIND_CPU, Triton makes an instance for each GPU, and each loads the whole "
            "engine. With several ranks that is the likely cause of a hang at start-up.",
            "Write instance_group [ { kind: KIND_CPU, count: 1 } ]. The backend picks its GPUs.",
        )
    strategy, place = config.parameters.get("gpt_model_type", ""), ("parameters", "gpt_model_type")
    if strategy not in (*IN_FLIGHT, *STATIC) and not PLACEHOLDER.search(strategy):
        yield config.error(
            place, f"gpt_model_type is {strategy!r}.", "Set it to inflight_fused_batching or V1."
        )
    if engine and strategy in IN_FLIGHT and not engine.paged:
        yield config.error(
            place,
            "In-flight batching needs a paged KV cache, and the engine was built without one.",
            "Build with --kv_cache_type paged, or set gpt_model_type to V1.",
        )
    for number, output in enumerate(config.message.output):
        right = {"float32": TYPE_FP32, "float16": TYPE_FP16}.get(engine.logits if engine else "")
        if right and output.name.endswith("_logits") and output.data_type not in (0, right):
            yield config.warning(
                ("output", number, "data_type"),
                f"{output.name} has another type than the engine's logits_dtype.",
                f"Write {DataType.Name(right)}.",
            )
    if engine and 0 < engine.max_batch_size < config.message.max_batch_size:
        yield config.warning(
            ("max_batch_size",),
            f"max_batch_size is {config.message.max_batch_size}, but the engine was built to run "
            f"{engine.max_batch_size} requests at once. The others wait.",
            f"Write {engine.max_batch_size}, or build with a larger --max_batch_size.",
        )


def _check_build(command: Command) -> Iterator[Finding]:
    for flag in ("--tp_size", "--pp_size") if command.runs("trtllm-build") else ():
        for _, line in command.option(flag):
            yield warning(
                command.file,
                line,
                f"{flag} is given to trtllm-build, but it is the converter that splits a model. "
                "Releases such as 0.8 and 0.18 stop at this option.",
                f"Move {flag} to convert_checkpoint.py.",
            )


def _check_world_size(command: Command, engine: Engine) -> Iterator[Finding]:
    if command.runs("launch_triton_server.py") and "--multi-model" not in command.words:
        counts = command.option("--world_size")[-1:] or [("1", command.lines[0])]
    elif command.runs("mpirun") and command.runs("tritonserver"):
        counts = command.option("-n", "-np")
    else:
        return
    if counts and all(re.fullmatch("[0-9]{1,6}", count) for count, _ in counts):  # or a variable
        world, needed = sum(int(count) for count, _ in counts), engine.tp * engine.pp
        if world != needed:
            yield error(
                command.file,
                counts[0][1],
                f"The world size is {world}, but the engine has tp {engine.tp} × pp {engine.pp} "
                f"= {needed} ranks.",
                f"Launch {needed}, one process for each rank.",
            )


def _check_version(command: Command, engine: Engine) -> Iterator[Finding]:
    built = ".".join(engine.version.split(".")[:3])
    for word, line in zip(command.words, command.lines, strict=True):
        tag = image[1] if (image := _IMAGE.search(word)) else ""
        if built and RELEASES.get(tag, built) != built:
            right = [each for each, release in RELEASES.items() if release == built]
            yield error(
                command.file,
                line,
                f"The image {tag} has TensorRT-LLM {RELEASES[tag]}, but the engine was built by "
                f"{engine.version}.",
                f"Build the engine again in this image{f', or use {right[-1]}' if right else ''}.",
            )
