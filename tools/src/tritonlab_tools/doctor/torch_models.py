"""Rules about a TorchScript model, after NVIDIA's libtorch.cc."""

import re
from collections.abc import Iterator
from pathlib import Path

from tritonlab_tools.doctor.declared import Declared, declared_inputs, declared_outputs
from tritonlab_tools.doctor.formats import Format, format_of
from tritonlab_tools.doctor.models import Model
from tritonlab_tools.doctor.torch_file import Signature, read_signature
from tritonlab_tools.findings import Finding, error, not_checked, rule

_UNSIGNED = ("TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64")
_WRAP = "Wrap the model in a module that does, and save that."


def check_torchscript(model: Model) -> Iterator[Finding]:
    files = [path for path in model.model_files if path.is_file()]
    if model.platform != "pytorch_libtorch" or not files:
        return
    if not model.config.knows("input", "output", "sequence_batching", "batch_input"):
        return
    yield from _check_tensors(model)
    for path in (each for each in files if format_of(each) is Format.TORCHSCRIPT):
        if signature := read_signature(path):
            yield from _check_arguments(model, path, signature)
            yield from _check_returns(model, path, signature)
        else:
            yield not_checked(path, "it is TorchScript, but its forward() was not found")


@rule("torchscript-tensor")
def _check_tensors(model: Model) -> Iterator[Finding]:
    config, message = model.config, model.message
    if not (message.input and message.output):
        yield error(
            config.path if config.path.exists() else model.folder,
            1,
            "Triton cannot complete the config of a TorchScript model.",
            "Declare each input and output in config.pbtxt.",
        )
    for tensor in [*declared_inputs(message), *declared_outputs(message)]:
        axes = len(tensor.dims or []) + (message.max_batch_size > 0)
        if tensor.data_type in _UNSIGNED:
            text = f"The PyTorch backend has no {tensor.data_type}."
            yield config.error((*tensor.place, "data_type"), text, "Use TYPE_INT32 or TYPE_INT64.")
        elif tensor.data_type == "TYPE_STRING" and axes > 1:
            yield config.error(
                (*tensor.place, "dims"),
                f"{tensor.name!r} has {axes} axes in all, but TorchScript's text has one.",
                "Give it one axis. With batching, write dims: [ 1 ], reshape { shape: [] }",
            )


@rule("torchscript-signature")
def _check_arguments(model: Model, path: Path, signature: Signature) -> Iterator[Finding]:
    config, arguments = model.config, signature.arguments
    if [kind[:5] for kind in arguments.values()] in ([], ["Dict["]):
        return
    if odd := [name for name, kind in arguments.items() if not re.match(r"Tensor$|List\[", kind)]:
        text = f"forward()'s argument {odd[0]!r} is {arguments[odd[0]]}, which Triton cannot give."
        yield error(path, 1, text, f"It must take only tensors, or one Dict[str, Tensor]. {_WRAP}")
        return
    inputs = declared_inputs(model.message)
    names, wanted, numbers = [each.name for each in inputs], list(arguments), _numbers(inputs)
    takes = f"The config has the inputs {names}, and {path.name} has forward({', '.join(wanted)})."
    if model.message.input and len(names) != len(wanted):
        yield config.error(("input",), takes, "Declare one input for each argument.")
    elif not names or set(names) == set(wanted):
        return
    elif numbers and sorted(numbers) != list(range(len(wanted))):
        yield config.error(("input",), takes, f"Number them from __0 to __{len(wanted) - 1}.")
    elif not numbers and any(a != b and a in wanted for a, b in zip(names, wanted, strict=True)):
        text = f"{takes} Not all names match, so Triton matches them by order, and mixes them up."
        yield config.warning(("input",), text, "Use the arguments' own names for all of them.")


@rule("torchscript-signature")
def _check_returns(model: Model, path: Path, signature: Signature) -> Iterator[Finding]:
    returns = signature.returns
    if any(kind.startswith(("__torch__", "Any", "Optional", "Union")) for kind in returns):
        return  # such as a named tuple
    if odd := [kind for kind in returns if kind not in ("Tensor", "List[str]")]:
        text = f"forward() returns a {odd[0]}, which Triton cannot take."
        yield error(path, 1, text, f"It must return a tensor, or a flat tuple of them. {_WRAP}")
        return
    outputs = declared_outputs(model.message)
    for tensor, number in zip(outputs, _numbers(outputs) or range(len(outputs)), strict=True):
        if number >= len(returns):
            yield model.config.error(
                (*tensor.place, "name"),
                f"The output {tensor.name!r} is number {number}, counting from 0, but the "
                f"forward() of {path.name} returns {len(returns)} in all.",
                "Delete it, or number the outputs from __0.",
            )


def _numbers(tensors: list[Declared]) -> list[int]:
    """The INDEX of each NAME__INDEX. Empty unless all are named so."""
    ends = [each.name.partition("__")[2] for each in tensors]
    return list(map(int, ends)) if all(re.fullmatch("[0-9]{1,9}", end) for end in ends) else []
