"""Download, convert, build, fill and launch: the way from a hub id to TensorRT-LLM in Triton.

It runs in NVIDIA's 25.04 TensorRT-LLM image, and needs only Python's own library.
With --dry-run it prints its commands, on any machine.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from settings import Settings, Stop, read_settings

MODELS = ("preprocessing", "tensorrt_llm", "postprocessing", "ensemble", "tensorrt_llm_bls")
LEAST_CAPABILITY = 8.0  # Ampere: this image does not support a T4 or anything older
VARIABLE = re.compile(r"\$\{(\w+)\}")
PARAMETER = re.compile(r'(?m)^parameters:?\s*\{\s*key:[^{}]*\{[^{}]*"\$\{(\w+)\}"\s*\}\s*\}\n?')
Command = list[str]


def build_commands(settings: Settings, app: Path, work: Path) -> list[Command]:
    preset = settings.preset
    options = [word for name, value in settings.build.items() for word in (f"--{name}", value)]
    return [
        [
            *("huggingface-cli", "download", preset["model"], "--revision", preset["revision"]),
            *("--local-dir", f"{work}/model", "--include", "*.json", "*.txt", "*.safetensors"),
        ],
        [
            *("python3", f"{app}/examples/{preset['converter']}/convert_checkpoint.py"),
            *("--model_dir", f"{work}/model", "--output_dir", f"{work}/checkpoint"),
            *("--dtype", preset["dtype"], "--tp_size", preset["tp_size"]),
        ],
        [
            *("trtllm-build", "--checkpoint_dir", f"{work}/checkpoint"),
            *("--output_dir", f"{work}/engine", *options),
        ],
    ]


def template_values(settings: Settings, work: Path) -> dict[str, str]:
    return {
        "tokenizer_dir": f"{work}/model",
        "engine_dir": f"{work}/engine",
        "triton_max_batch_size": settings.build["max_batch_size"],
        "bls_instance_count": settings.build["max_batch_size"],  # each serves one stream
        **settings.templates,
    }


def fill_command(values: dict[str, str], app: Path, config: Path) -> Command:
    escaped = {name: re.sub("([,:])", r"\\\\\\\1", value) for name, value in values.items()}
    pairs = ",".join(f"{name}:{value}" for name, value in escaped.items())
    return ["python3", f"{app}/tools/fill_template.py", "-i", str(config), pairs]


def serve_command(ranks: int, repository: Path) -> Command:
    """NVIDIA's launch_triton_server.py returns at once, which would end the container."""
    triton = ["tritonserver", f"--model-repository={repository}", "--disable-auto-complete-config"]
    if ranks == 1:
        return triton
    command = ["mpirun", "--allow-run-as-root"]
    for rank in range(ranks):
        command += ["-n", "1", *triton]
        command += [f"--backend-config=python,shm-region-prefix-name=prefix{rank}_"]
        if rank > 0:  # only rank 0 takes requests, so only it needs the other models
            command += ["--model-control-mode=explicit", "--load-model=tensorrt_llm"]
        command += [":"]
    return command[:-1]


def fill(settings: Settings, app: Path, work: Path) -> None:
    repository, values = work / "model_repository", template_values(settings, work)
    shutil.rmtree(repository, ignore_errors=True)
    shutil.copytree(app / "all_models/inflight_batcher_llm", repository)
    unused, left_over = set(settings.templates), []
    for model in MODELS:
        config = repository / model / "config.pbtxt"
        unused -= set(VARIABLE.findall(config.read_text()))
        run(fill_command(values, app, config))
        text = config.read_text()
        text = PARAMETER.sub(lambda m: "" if m[1] in settings.defaults else m[0], text)
        config.write_text(text)
        left_over += [f"${{{n}}} in {model}" for n in VARIABLE.findall(re.sub("#.*", "", text))]
    if left_over:
        raise Stop(f"Never filled in: {', '.join(left_over)}. Add each to [templates].")
    if unused:
        raise Stop(f"No template has {', '.join(sorted(unused))}. Check its spelling.")


def require_gpus(ranks: int) -> list[str]:
    """The GPUs' names, if TensorRT-LLM can run on them."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    printed = output_of(query) if shutil.which("nvidia-smi") else ""
    gpus = re.findall(r"(?m)^(.+), (\d+\.\d+)\s*$", printed)
    if not gpus:
        raise Stop("Found no NVIDIA GPU. Check `nvidia-smi` on the host, or add --dry-run.")
    if len(gpus) < ranks:
        raise Stop(f"tp_size is {ranks}, but {len(gpus)} GPU(s) are here. Lower it.")
    for name, capability in gpus[:ranks]:
        if float(capability) < LEAST_CAPABILITY:
            raise Stop(
                f"{name} has compute capability {capability}, and this TensorRT-LLM needs "
                f"{LEAST_CAPABILITY}. Use an A10, an RTX 30-series card or anything later, or "
                "take the lessons on the CPU reference runtime."
            )
    return [name for name, _ in gpus]


def build(settings: Settings, app: Path, work: Path, gpus: list[str]) -> None:
    # An engine suits one kind of GPU and one version of TensorRT-LLM, which the image decides.
    commands, stamp = build_commands(settings, app, work), work / "built-with"
    wanted = repr([commands, gpus, os.environ.get("NVIDIA_TRITON_SERVER_VERSION")])
    if not stamp.exists() or stamp.read_text() != wanted:
        stamp.unlink(missing_ok=True)
        for old in ("checkpoint", "engine"):
            shutil.rmtree(work / old, ignore_errors=True)
        for command in commands:
            run(command)
        stamp.write_text(wanted)


def run(command: Command) -> None:
    print("$", shlex.join(command), flush=True)
    if subprocess.run(command).returncode:
        raise Stop("That command failed; its message is above. Correct the settings, and restart.")


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset")
    default = Path(__file__).resolve().parent / "../../configs/tensorrt_llm.toml"
    parser.add_argument("--settings", type=Path, default=default)
    parser.add_argument("--work", type=Path, default=Path("/weights/trtllm"))
    parser.add_argument("--app", type=Path, default=Path("/app"), help="the image's own tools")
    parser.add_argument("--dry-run", action="store_true")
    given = parser.parse_args()
    settings = read_settings(given.settings, given.preset)
    app, work = given.app, given.work / given.preset.lower()
    serve = serve_command(settings.ranks, work / "model_repository")
    if given.dry_run:
        config = work / "model_repository/MODEL/config.pbtxt"
        filling = fill_command(template_values(settings, work), app, config)
        print(*map(shlex.join, [*build_commands(settings, app, work), filling, serve]), sep="\n")
        return
    gpus = require_gpus(settings.ranks)
    fill(settings, app, work)  # first, so that a slip here does not wait for the build
    build(settings, app, work, gpus)
    print("$", shlex.join(serve), flush=True)
    os.execvp(serve[0], serve)  # in our place, so that it gets Docker's signals


if __name__ == "__main__":
    try:
        main()
    except Stop as problem:
        sys.exit(f"launch.py: {problem}")
    except OSError as error:
        sys.exit(f"launch.py: {error}. Run this in NVIDIA's image, or add --dry-run.")
