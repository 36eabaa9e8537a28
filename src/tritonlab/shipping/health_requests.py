"""Turn the first of the user's samples into the request that an image's health check sends."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import json_format
from tritonclient.grpc.model_config_pb2 import ModelConfig
from tritonclient.utils import np_to_triton_dtype, serialize_byte_tensor

from tritonlab import LabError, weights
from tritonlab.server import EmbeddedServer, LoadError, live
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository
from tritonlab_tools.samples.input_data import read_input_data
from tritonlab_tools.samples.tensors import Sample, make_sample


def write(
    source: Path,
    models: list[str],
    config_name: str | None,
    input_data: Path,
    track: Track,
    folder: Path,
) -> list[str]:
    """Returns the models that the sample fits."""
    problems = {}
    for model in models:
        try:
            config = _whole_config(source / model, config_name, track)
            place, step = next(iter(read_input_data(input_data, config).items()))
            message = json_format.ParseDict(config, ModelConfig(), ignore_unknown_fields=True)
            request, tail = as_request(make_sample(place, step, message))
        except LabError as problem:
            problems[model] = problem
            continue
        (folder / f"{model}.json").write_text(f"{json.dumps(request)}\n")
        if tail:
            (folder / f"{model}.bin").write_bytes(tail)
    if len(problems) == len(models):
        reasons = "".join(f"\n{model}: {problem}" for model, problem in problems.items())
        raise LabError(f"{input_data} gives no request for the health check.{reasons}")
    return [model for model in models if model not in problems]


def as_request(sample: Sample) -> tuple[dict[str, Any], bytes]:
    """JSON for /infer, and the bytes of the tensors that JSON cannot carry, which follow it."""
    inputs, tail = [], b""
    for name, array in sample.items():
        kind = np_to_triton_dtype(array.dtype)
        entry = {"name": name, "datatype": kind, "shape": list(array.shape)}
        if (data := _as_json(array, kind)) is not None:
            entry["data"] = data
        else:
            raw = serialize_byte_tensor(array).item() if kind == "BYTES" else array.tobytes()
            entry["parameters"] = {"binary_data_size": len(raw)}
            tail += raw
        inputs.append(entry)
    return {"inputs": inputs}, tail


def _as_json(array: Any, kind: str) -> list[Any] | None:
    if kind != "BYTES":
        return array.ravel().tolist() if kind != "FP16" and np.isfinite(array).all() else None
    try:
        return [value.decode() for value in array.flat]
    except UnicodeDecodeError:
        return None


def _whole_config(folder: Path, config_name: str | None, track: Track) -> dict[str, Any]:
    """Where a config leaves the tensors to Triton, only Triton knows them."""
    config = repository.read_config(folder, config_name)
    if config.get("input"):
        return config
    named = config_name if (folder / f"configs/{config_name}.pbtxt").exists() else None
    weights.prepare_model(folder, track, named)
    try:
        with EmbeddedServer(folder.parent, models=[folder.name], config_name=named) as server:
            return live.config(server.endpoint(folder.name))
    except LoadError:
        raise LabError(
            "Its config names no input, and it does not load here to be asked. Write its inputs "
            "in config.pbtxt, or leave out --input-data."
        ) from None
