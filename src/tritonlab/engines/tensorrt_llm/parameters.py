"""The reference runtime's settings, read from its config's `parameters`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tritonlab import LabError
from tritonlab_tools.engines.tensorrt_llm import IN_FLIGHT, STATIC

TRUE, FALSE = ("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0")
MAX_CACHE_TOKENS = 131_072
_DEFAULTS = {
    "max_tokens_in_paged_kv_cache": "4096",
    "tokens_per_block": "32",
    "exclude_input_in_output": "false",
    "batch_scheduler_policy": "guaranteed_no_evict",
}
_REQUIRED = ("weights", "gpt_model_type")


@dataclass(frozen=True)
class Parameters:
    weights: str
    in_flight: bool
    blocks: int
    tokens_per_block: int
    exclude_input: bool


def read_parameters(config: Mapping[str, Any]) -> Parameters:
    given = {key: value["string_value"] for key, value in config.get("parameters", {}).items()}
    if not given:
        raise LabError("This model's config is configs/cpu.pbtxt. Give --config-name cpu.")
    known = [*_REQUIRED, *_DEFAULTS]
    for key in [*given, *_REQUIRED]:
        if key not in known:
            raise LabError(
                f"The CPU reference runtime has no parameter {key}. It has {', '.join(known)}."
            )
        if key not in given and key in _REQUIRED:
            raise LabError(f"The config lacks the parameter {key}. Add it to `parameters`.")
    if not config.get("model_transaction_policy", {}).get("decoupled"):
        raise LabError("This model streams. Add: model_transaction_policy { decoupled: true }")
    values = _DEFAULTS | given

    def one_of(key: str, *allowed: str) -> str:
        if values[key] not in allowed:
            raise LabError(f"{key} is {values[key][:40]!r}. Set it to {' or '.join(allowed)}.")
        return str(values[key])

    def number(key: str, low: int, high: int) -> int:
        if not re.fullmatch("[0-9]{1,9}", values[key]) or not low <= int(values[key]) <= high:
            raise LabError(
                f"{key} is {values[key][:40]!r}. Set it to a whole number from {low} to {high}."
            )
        return int(values[key])

    one_of("batch_scheduler_policy", "guaranteed_no_evict")
    size = number("tokens_per_block", 2, 1024)
    return Parameters(
        weights=values["weights"],
        in_flight=one_of("gpt_model_type", *IN_FLIGHT, *STATIC) in IN_FLIGHT,
        blocks=number("max_tokens_in_paged_kv_cache", size, MAX_CACHE_TOKENS) // size,
        tokens_per_block=size,
        exclude_input=one_of("exclude_input_in_output", *TRUE, *FALSE) in TRUE,
    )
