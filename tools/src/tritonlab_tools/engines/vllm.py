"""A vLLM model's config against its model.json, after the backend's model.py.

None of this has been tried on a GPU.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tritonclient.grpc.model_config_pb2 import ModelInstanceGroup as Group

from tritonlab_tools.errors import LabError
from tritonlab_tools.files import read_bytes, read_json
from tritonlab_tools.findings import Finding, closest, error, not_checked, rule, warning
from tritonlab_tools.repository import BYTE_ORDER_MARKS, MAX_CONFIG_BYTES
from tritonlab_tools.repository.config_file import ConfigFile
from tritonlab_tools.repository.mounts import find_folder

BACKEND, SETTINGS, ADAPTERS = "vllm", "model.json", "multi_lora.json"
_COUNTS = ("tensor_parallel_size", "pipeline_parallel_size", "max_num_seqs")
_SWITCHES = ("enforce_eager", "trust_remote_code", "enable_prefix_caching", "disable_log_stats")
_SWITCHES_TOO = ("enable_chunked_prefill", "disable_custom_all_reduce")
# vLLM has hundreds of settings, and each release changes them. These are the long-lived ones.
_COMMON = [*_COUNTS, *_SWITCHES, *_SWITCHES_TOO, "gpu_memory_utilization", "max_model_len"]
_COMMON += ["max_num_batched_tokens", "quantization", "kv_cache_dtype", "served_model_name"]
_COMMON += ["model", "dtype", "tokenizer", "download_dir", "enable_lora", "max_lora_rank"]
_OF_A_REQUEST = ("temperature", "top_p", "top_k", "max_tokens", "stop", "repetition_penalty")
_OF_ITS_SERVER = ("host", "port", "api_key", "chat_template", "tool_call_parser")


class Settings:
    def __init__(self, path: Path) -> None:
        """Raises LabError."""
        self.path, self.content = path, read_bytes(path, MAX_CONFIG_BYTES)
        if self.content.startswith(BYTE_ORDER_MARKS):
            raise LabError(f"{path} starts with a byte-order mark, which the backend refuses.")
        self.values = read_json(path, MAX_CONFIG_BYTES, advice="")

    def line(self, key: str) -> int:
        found = re.search(re.escape(json.dumps(key).encode()) + rb"\s*:", self.content)
        return self.content.count(b"\n", 0, found.start() if found else 0) + 1

    def count(self, key: str, default: int = 0) -> int:
        value = str(self.values.get(key)).removesuffix(".0")
        return int(value) if re.fullmatch("[0-9]{1,9}", value) else default

    def error(self, key: str, message: str, fix: str) -> Finding:
        return error(self.path, self.line(key), message, fix)

    def warning(self, key: str, message: str, fix: str) -> Finding:
        return warning(self.path, self.line(key), message, fix)


@rule("vllm-settings")
def check_engine(config: ConfigFile, version: Path, repository: Path) -> Iterator[Finding]:
    """`version` is the folder of one version. A model.py there takes the backend's place."""
    if config.message.backend != BACKEND or (version / "model.py").exists():
        return
    yield from _check_config(config)
    if not (version / SETTINGS).is_file():
        text = f"{version / SETTINGS} does not exist, and the vLLM backend needs it."
        fix = 'Write the engine\'s settings there, such as {"model": "facebook/opt-125m"}'
        yield error(version, 1, text, fix).named("missing-file")
        return
    try:
        settings = Settings(version / SETTINGS)
    except LabError as problem:
        line = re.search(r", line ([0-9]+), is not valid", str(problem))
        fix = "Save it as plain UTF-8 JSON: double quotes, no comments, no comma before a }."
        yield error(version / SETTINGS, int(line[1]) if line else 1, str(problem).strip(), fix)
        return
    yield from _check_keys(config, settings)
    yield from _check_values(settings)
    yield from _check_weights(settings, repository)
    if config.knows("instance_group"):
        yield from _check_instances(config, settings)


@rule("vllm-config")
def _check_config(config: ConfigFile) -> Iterator[Finding]:
    message = config.message
    if message.max_batch_size > 0:
        text = "The vLLM backend refuses a max_batch_size above 0: vLLM forms its own batches."
        fix = f"Delete this line. To limit the batch, set max_num_seqs in {SETTINGS}."
        yield config.error(("max_batch_size",), text, fix)
    policy = "model_transaction_policy"
    if message.HasField(policy) and config.knows(policy) and not getattr(message, policy).decoupled:
        text = "The vLLM backend is always decoupled, and refuses a config that is not."
        fix = "Write decoupled: true. For one whole answer, send stream as false."
        yield config.error((policy,), text, fix)


@rule("vllm-instances")
def _check_instances(config: ConfigFile, settings: Settings) -> Iterator[Finding]:
    groups = config.message.instance_group
    tp, pp = (settings.count(key, default=1) for key in _COUNTS[:2])
    on_gpu = [
        n for n, group in enumerate(groups) if group.kind in (Group.KIND_GPU, Group.KIND_AUTO)
    ]
    if tp * pp > 1 and (on_gpu or not groups):
        key = _COUNTS[0] if tp > 1 else _COUNTS[1]
        # Before these releases the backend did not refuse it, though each GPU got an instance.
        early = config.release.named and config.release.image < ("24.06" if tp > 1 else "26.01")
        yield (config.warning if early else config.error)(
            ("instance_group", *on_gpu[:1], "kind"),
            f"With its {key}, {SETTINGS} spreads the model over {tp * pp} GPUs. But an instance of "
            "KIND_GPU, which is also the default, has just one, and the vLLM backend refuses that.",
            "Write instance_group [ { kind: KIND_MODEL, count: 1 } ], with no gpus.",
        )
    share = settings.values.get("gpu_memory_utilization", 0.9)
    for number, group in enumerate(groups):
        if isinstance(share, float) and share <= 1 < share * group.count:
            yield config.warning(
                ("instance_group", number, "count"),
                f"Each of these {group.count} instances takes {share:.0%} of one GPU's memory.",
                f"Write count: 1, as vLLM serves many requests at once. Or lower "
                f"gpu_memory_utilization in {SETTINGS}.",
            )


def _check_keys(config: ConfigFile, settings: Settings) -> Iterator[Finding]:
    for key in settings.values:
        text = f"vLLM's engine has no setting {key!r}, so the load fails."
        plain = re.sub("[- ]", "_", key.strip("- ")).lower()
        if plain != key:
            yield settings.error(key, text, f"Write {plain!r}.")
        elif key in _OF_A_REQUEST:
            yield settings.error(key, text, "Send it with each request, in sampling_parameters.")
        elif key in _OF_ITS_SERVER:
            yield settings.error(key, text, "Delete it: it belongs to vLLM's own server.")
        elif key == "disable_log_requests" and config.release.image >= "25.09":
            text = f"The vLLM of Triton {config.release.image} no longer has {key}."
            yield settings.error(key, text, "Delete it.").named("triton-version")
        elif key not in _COMMON and (meant := closest(key, _COMMON, cutoff=0.88)):
            text = f"{key!r} looks like a typo. vLLM refuses a setting that it does not have."
            yield settings.warning(key, text, f"Write {meant!r}.")
    if "model" not in settings.values:
        text = "No model is named, so vLLM serves its own small default."
        yield settings.warning("model", text, 'Add "model", with a hub id or a folder.')


def _check_values(settings: Settings) -> Iterator[Finding]:
    values = settings.values
    for key in (*_SWITCHES, *_SWITCHES_TOO):
        if isinstance(values.get(key), str) and values[key].lower() == "false":
            text = f"{key} is in quotes, and Python takes any such text for true."
            yield settings.warning(key, text, "Write false, without quotes.")
    for key in (*_COUNTS, "gpu_memory_utilization"):
        value, most = values.get(key), 1 if key == "gpu_memory_utilization" else 10**9
        if isinstance(value, str):
            text = f"{key} is in quotes, but vLLM needs a number."
            yield settings.warning(key, text, "Write a number, without quotes.")
        elif isinstance(value, int | float) and not 0 < value <= most:
            fix = "Write a share of the GPU, such as 0.9." if most == 1 else "Write 1 or more."
            yield settings.error(key, f"{key} is {value}.", fix)
    batch, context = settings.count("max_num_batched_tokens"), settings.count("max_model_len")
    if 0 < batch < context and values.get("enable_chunked_prefill") is False:
        text = f"max_num_batched_tokens is {batch}, too few for one prompt of max_model_len."
        fix = f"Raise it to {context}, or set enable_chunked_prefill to true."
        yield settings.error("max_num_batched_tokens", text, fix)
    adapters = settings.path.with_name(ADAPTERS)
    if str(values.get("enable_lora")).lower() == "true" and not adapters.is_file():
        text = f"enable_lora is on, but {adapters} does not exist."
        yield settings.error("enable_lora", text, 'Write it, as {"NAME": "/folder/of/adapter"}')


def _check_weights(settings: Settings, repository: Path) -> Iterator[Finding]:
    """Against the model's own config.json, if it is in a folder that is found from here."""
    model = settings.values.get("model")
    if not isinstance(model, str):
        return
    folder = find_folder(model, repository) if model.startswith(("/", ".")) else None
    try:
        sizes: dict[str, Any] = read_json(folder / "config.json") if folder else {}
    except LabError:
        sizes = {}
    if not sizes:
        yield not_checked(
            settings.path, f"the model {model[:200]!r}, whose config.json is not here"
        )
    heads, tp = sizes.get("num_attention_heads"), settings.count("tensor_parallel_size")
    if isinstance(heads, int) and tp and heads % tp:
        text = f"The model's {heads} attention heads cannot be split over {tp} GPUs."
        yield settings.error("tensor_parallel_size", text, f"Write a divisor of {heads}.")
    most = sizes.get("max_position_embeddings")
    stretched = any(
        key.startswith(("rope_s", "rope_p", "hf_o")) and value
        for key, value in (sizes | settings.values).items()
    )
    if isinstance(most, int) and settings.count("max_model_len") > most and not stretched:
        text = f"max_model_len is above the model's {most} positions. By default vLLM refuses that."
        yield settings.warning("max_model_len", text, f"Write {most} or less.")
