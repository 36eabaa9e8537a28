"""Load a checkpoint's files, with their ranks joined, into transformers' own modules."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig, GPT2LMHeadModel, T5ForConditionalGeneration

from tritonlab import LabError
from tritonlab.engines.fastertransformer import architectures
from tritonlab_tools.engines.fastertransformer import ini as config_ini
from tritonlab_tools.engines.fastertransformer import layout
from tritonlab_tools.engines.fastertransformer.validation import validate

_SECTIONS = {"T5": ["encoder", "decoder"], "GPT": ["gpt"]}
_SHOWN = 5


def load(folder: Path, model_type: str, tp: int) -> Any:
    """The model, in float32. Unlike FT, this refuses a checkpoint with a bad file."""
    if problems := validate(folder, tp):
        more = f"\nand {len(problems) - _SHOWN} more" if problems[_SHOWN:] else ""
        raise LabError(
            f"The checkpoint cannot be served at tensor_para_size {tp}:\n"
            + "\n".join(problems[:_SHOWN])
            + f"{more}\nSet the size that it was converted for, or convert it again."
        )
    ini = config_ini.read(folder / "config.ini")
    sections = config_ini.model_sections(ini)
    if sections != _SECTIONS[model_type]:
        raise LabError(
            f"model_type is {model_type}, but config.ini has [{sections[0]}]. "
            "Correct model_checkpoint_path. The CPU reference runtime runs T5 and GPT-2."
        )
    config = architectures.from_ini(ini)
    with torch.device("meta"):  # no memory, and no random numbers that could pass for weights
        model = (T5ForConditionalGeneration if model_type == "T5" else GPT2LMHeadModel)(config)
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}

    state: dict[str, Any] = {}
    for section in sections:
        number_type = config_ini.NUMBER_TYPES[ini[section]["weight_data_type"]]
        for weight in layout.weights(ini, section):
            if weight.required:
                files = [np.fromfile(folder / name, number_type) for name in weight.files(tp)]
                for name, array in zip(weight.sources, weight.join(files), strict=True):
                    numbers = np.ascontiguousarray(array, np.float32)
                    state[name] = torch.from_numpy(numbers).reshape(shapes[name])
    embedding = state["shared.weight" if model_type == "T5" else "transformer.wte.weight"]
    for name in shapes:
        if name == "lm_head.weight" or name.endswith("embed_tokens.weight"):
            state.setdefault(name, embedding)
    model.load_state_dict(state, assign=True)
    if model_type == "T5":
        config.num_layers = config.num_decoder_layers  # generate() sizes its cache by the wrong one
    model.generation_config = GenerationConfig()  # each row brings its own start and end
    return model.eval()
