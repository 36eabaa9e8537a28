"""A config's tensors against an ONNX graph's, as NVIDIA's backend compares them at load."""

from collections.abc import Iterator
from pathlib import Path

from tritonlab_tools.doctor.declared import declared_inputs, declared_outputs
from tritonlab_tools.doctor.models import Model
from tritonlab_tools.doctor.onnx_file import Graph, Tensor
from tritonlab_tools.findings import Finding, choose_from, closest, error, rule

_FIELDS = ("input", "output", "max_batch_size", "sequence_batching", "batch_input", "batch_output")


def check_graph(model: Model, path: Path, graph: Graph) -> Iterator[Finding]:
    if foreign := list(_check_kinds(path, graph)):
        yield from foreign
    elif model.config.knows(*_FIELDS):
        yield from _Comparison(model, str(path.relative_to(model.folder)), graph).check()


@rule("onnx-type")
def _check_kinds(path: Path, graph: Graph) -> Iterator[Finding]:
    for tensor in [*graph.inputs.values(), *graph.outputs.values()]:
        if tensor.data_type and not tensor.data_type.startswith("TYPE_"):
            yield error(
                path,
                1,
                f"{tensor.name!r} is {tensor.data_type}, which NVIDIA's backend refuses even if "
                "the config leaves it out.",
                "Export it as a tensor of one of Triton's types. In skl2onnx, set zipmap=False.",
            )


class _Comparison:
    def __init__(self, model: Model, file: str, graph: Graph) -> None:
        self.config, self.file, self.graph = model.config, file, graph
        self.message = model.completed.message
        self.batches = self.message.max_batch_size > 0
        self.declared = {
            "input": declared_inputs(self.message),
            "output": declared_outputs(self.message),
        }
        self.real = {"input": graph.inputs | graph.with_defaults, "output": graph.outputs}
        self.pairs = [
            (side, given, self.real[side][given.name])
            for side, tensors in self.declared.items()
            for given in tensors
            if given.name in self.real[side]
        ]

    def check(self) -> Iterator[Finding]:
        yield from self._check_names()
        yield from self._check_optional()
        yield from self._check_types()
        yield from list(self._check_batch_axis()) or self._check_shapes()

    @rule("onnx-name")
    def _check_names(self) -> Iterator[Finding]:
        names = [each.name for each in self.declared["input"]]
        lacking = [name for name in self.graph.inputs if self.message.input and name not in names]
        for side, tensors in self.declared.items():
            unused = [name for name in self.real[side] if name not in {t.name for t in tensors}]
            for given in (each for each in tensors if each.name not in self.real[side]):
                meant = unused[0] if len(unused) == 1 else closest(given.name, unused)
                lacking = [name for name in lacking if name != meant]  # one slip, so one finding
                fix = choose_from(meant or given.name, unused) if unused else "Delete it."
                has = ", ".join(map(repr, list(self.real[side])[:10]))
                text = f"{self.file} has no {side} {given.name!r}. It has {has or 'none'}."
                yield self.config.error((*given.place, "name"), text, fix)
        for real in map(self.graph.inputs.__getitem__, lacking):
            entry = f'name: "{real.name}", data_type: {real.data_type}, {self._dims_for(real)}'
            text = f"{self.file} also needs the input {real.name!r}, which the config lacks."
            yield self.config.error(("input",), text, f"Add {{ {entry} }}")
        added = names[len(self.message.input) :]
        for number, tensor in enumerate(self.message.input):
            if tensor.name in added:
                text = f"{tensor.name!r} is an input, and Triton's batcher also supplies it."
                fix = "Under `input`, list just what the caller sends."
                yield self.config.error(("input", number), text, fix)

    @rule("onnx-optional")
    def _check_optional(self) -> Iterator[Finding]:
        for side, given, _ in self.pairs:
            has_default = side == "input" and given.name in self.graph.with_defaults
            if given.optional and (self.batches or not has_default):
                yield self.config.error(
                    (*given.place, "optional"),
                    f"The input {given.name!r} cannot be optional. That needs max_batch_size: 0, "
                    f"and a default value in {self.file}.",
                    "Delete optional.",
                )
            elif has_default and not given.optional:
                text = f"{given.name!r} has a value in {self.file}, so Triton sees no such input."
                fix = "Delete it. Or add optional: true, with max_batch_size: 0."
                yield self.config.error(given.place, text, fix)

    @rule("onnx-type")
    def _check_types(self) -> Iterator[Finding]:
        for side, given, real in self.pairs:
            if real.data_type and given.data_type not in (real.data_type, "TYPE_INVALID"):
                yield self.config.error(
                    (*given.place, "data_type"),
                    f"The {side} {given.name!r} is {given.data_type} here, but {real.data_type} "
                    f"in {self.file}.",
                    f"Write {real.data_type}. Triton converts nothing, so callers must use it too.",
                )

    @rule("onnx-batch-axis")
    def _check_batch_axis(self) -> Iterator[Finding]:
        tensors = [real for _, given, real in self.pairs if given.dims is not None]
        if not (self.config.message.input and self.config.message.output):
            tensors = [*self.graph.inputs.values(), *self.graph.outputs.values()]
        fixed = [each for each in tensors if each.axes is not None and each.shape[:1] != [-1]]
        if self.batches and fixed:
            yield self.config.error(
                ("max_batch_size",),
                f"max_batch_size is {self.message.max_batch_size}, but {self.file} has no dynamic "
                f"batch axis: the shape of {fixed[0].name!r} is {fixed[0].shape}.",
                "Export it with a dynamic first axis on every tensor. Or write max_batch_size: 0, "
                "and give each tensor's whole shape as its dims.",
            )

    @rule("onnx-shape")
    def _check_shapes(self) -> Iterator[Finding]:
        for side, given, real in self.pairs:
            if given.dims is None or real.axes is None or not (given.dims or given.reshaped):
                continue
            place = (*given.place, "reshape" if given.reshaped else "dims")
            shape = [-1] * self.batches + given.dims
            text = f"The {side} {given.name!r} has the shape {real.shape} in {self.file}"
            if given.ragged:
                if real.shape != [-1]:
                    fix = "Delete allow_ragged_batch, and have callers pad to one size."
                    yield self.config.error(place, f"{text}. A ragged input needs [-1].", fix)
                continue
            if not real.shape and set(shape) <= {1}:
                continue  # a scalar
            text += f", but the config makes it {shape}"
            if self.batches:
                chosen = "" if self.config.message.max_batch_size else ", which Triton fills in,"
                text += f": max_batch_size{chosen} adds the first axis"
            fix, sizes = f"Write {self._dims_for(real)}", zip(real.shape, shape, strict=False)
            differing = [axis for axis, (one, other) in enumerate(sizes) if one != other]
            if len(shape) != len(real.shape) or any(real.shape[axis] != -1 for axis in differing):
                yield self.config.error(place, f"{text}.", fix)
            elif differing and side == "output":  # an input's free size may be fixed
                if any(self._follows_an_input(real, axis) for axis in differing):
                    yield self.config.error(
                        place, f"{text}. An output's dynamic size stays -1.", fix
                    )
                else:
                    text += ". That loads only if ONNX Runtime can infer the size from the graph."
                    yield self.config.warning(place, text, f"If it does not load: {fix}")

    def _follows_an_input(self, output: Tensor, axis: int) -> bool:
        # Exporters often call a last axis "sequence" though it is a fixed width.
        axes = output.axes or []
        names = {size for each in self.graph.inputs.values() for size in each.axes or []} - {""}
        return axes[axis] in names and axis < max(len(axes) - 1, 1)

    def _dims_for(self, real: Tensor) -> str:
        dims = real.shape[self.batches :]
        scalar_rows = ", reshape { shape: [] }" if self.batches and not dims else ""
        return f"dims: {dims or [1]}{scalar_rows}"
