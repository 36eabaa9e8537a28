"""Write a Hugging Face T5 or GPT-2 as an FT checkpoint.

The weight files equal those of FT's own converters, but config.ini differs. It has only the keys
that FT reads, the true tie_word_embeddings for Flan, and GPT-2's own layernorm_eps and inter_size.
"""

import configparser
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from filelock import FileLock

from tritonlab import LabError
from tritonlab.engines.fastertransformer import architectures
from tritonlab_tools.engines.fastertransformer import ini as config_ini
from tritonlab_tools.engines.fastertransformer import layout
from tritonlab_tools.engines.fastertransformer.ini import NUMBER_TYPES, Ini


def convert(
    source: Path, out: Path, *, name: str, tp: int = 1, dtype: str = "fp32", force: bool = False
) -> Path:
    """Convert the folder `source` into OUT/TP-gpu, which appears only when it is complete."""
    if dtype not in NUMBER_TYPES:
        raise LabError(f"The number type is {dtype!r}. Use fp32 or fp16.")
    target = out / f"{tp}-gpu"
    _require_replaceable(target, force)
    # The name goes into one short line of config.ini, where `;` would start a comment.
    name = re.sub(r"[^A-Za-z0-9_./@-]", "_", name)[-120:]
    config = _from_pretrained(transformers.AutoConfig, source)
    ini = architectures.to_ini(config, name, dtype)
    for problem in config_ini.key_problems(ini).values():
        raise LabError(f"{name} would give this {problem}. Correct the model's config.json.")
    for section in config_ini.model_sections(ini):
        if impossible := layout.split_problem(ini, section, tp):
            raise LabError(f"{name}: {impossible}. Nothing was written.")
    state = _read_weights(source, config)

    partial, replaced = out / f".{target.name}.partial", out / f".{target.name}.replaced"
    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / ".convert.lock"):
            _require_replaceable(target, force)  # another run may have finished meanwhile
            try:
                for leftover in (partial, replaced):
                    shutil.rmtree(leftover, ignore_errors=True)
                partial.mkdir()
                _write(partial, ini, state, tp, dtype)
                if target.exists():
                    target.rename(replaced)
                partial.rename(target)
                shutil.rmtree(replaced, ignore_errors=True)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise LabError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Choose a folder that you can write to and that has room."
        ) from None
    return target


def _require_replaceable(target: Path, force: bool) -> None:
    if not target.exists():
        return
    if not target.is_dir() or any(
        path.name != "config.ini" and path.suffix != ".bin" for path in target.iterdir()
    ):
        raise LabError(f"{target} holds more than a checkpoint, so it is kept. Choose another OUT.")
    if not force:
        raise LabError(f"{target} exists. Add --force to replace it, or choose another OUT.")


def _from_pretrained(kind: Any, source: Path, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return kind.from_pretrained(source, trust_remote_code=False, **options)
    except Exception as error:  # each file format has errors of its own
        cause = str(error).strip().partition("\n")[0][:300]
        raise LabError(
            f"Cannot read the model in {source}: {cause}\n"
            "Name a folder that save_pretrained() wrote, or a hub model with safetensors weights."
        ) from None


def _read_weights(source: Path, config: Any) -> dict[str, Any]:
    is_t5 = config.model_type == "t5"
    kind = transformers.T5ForConditionalGeneration if is_t5 else transformers.GPT2LMHeadModel
    model, report = _from_pretrained(kind, source, dtype=torch.float32, output_loading_info=True)
    # transformers fills these with random numbers, and carries on.
    if missing := sorted(report["missing_keys"]):
        raise LabError(
            f"The model in {source} lacks {len(missing)} weights, such as {missing[0]}. "
            f"Save the whole {kind.__name__}, and convert that."
        )
    return dict(model.state_dict())


def _write(folder: Path, ini: Ini, state: dict[str, Any], tp: int, dtype: str) -> None:
    for section in config_ini.model_sections(ini):
        for weight in layout.weights(ini, section):
            pieces = weight.split([state[name].numpy() for name in weight.sources], tp)
            for name, piece in zip(weight.files(tp), pieces, strict=True):
                with np.errstate(over="ignore"):
                    numbers = np.ascontiguousarray(piece, NUMBER_TYPES[dtype])
                if not np.isfinite(numbers).all():
                    advice = "Use --dtype fp32." if dtype == "fp16" else "The model is damaged."
                    raise LabError(f"{weight.stem} has numbers that {dtype} cannot hold. {advice}")
                (folder / name).write_bytes(numbers.data)
    # Last, so that even the hidden folder of a killed run cannot be served.
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_dict(ini)
    with (folder / "config.ini").open("w", encoding="utf-8") as file:
        parser.write(file)
