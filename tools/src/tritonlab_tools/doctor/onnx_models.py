"""Rules about an ONNX file and how it is run, after NVIDIA's onnxruntime.cc."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tritonclient.grpc.model_config_pb2 import ModelInstanceGroup

from tritonlab_tools.doctor.formats import Format, format_of
from tritonlab_tools.doctor.model_files import lfs_pointer
from tritonlab_tools.doctor.models import Model
from tritonlab_tools.doctor.onnx_file import Graph
from tritonlab_tools.doctor.onnx_tensors import check_graph
from tritonlab_tools.findings import Finding, choose_from, error, not_checked, rule
from tritonlab_tools.repository.releases import NEWEST

MAX_LISTED = 5
# From each image on: the highest IR version and opset that its ONNX Runtime loads.
_LIMITS = {
    **{"23.01": (8, 17), "23.03": (8, 18), "23.05": (9, 19), "24.03": (9, 20), "24.05": (10, 21)},
    **{"25.03": (10, 22), "25.08": (11, 23), "26.02": (13, 25), "26.07": (13, 26)},
}
_OWN_DOMAINS = ("ai.onnx.ml", "ai.onnx.training", "ai.onnx.preview.training", "ai.onnx", "")
_OWN_PREFIXES = ("com.microsoft", "com.ms.", "org.pytorch.aten")
_ACCELERATORS = {"gpu": ["tensorrt", "cuda"], "cpu": ["openvino"]}
_NUMBERS = ("intra_op_thread_count", "inter_op_thread_count", "execution_mode")


def check_onnx(model: Model) -> Iterator[Finding]:
    if model.backend != "onnxruntime":
        return
    yield from _check_settings(model)
    for path, graph in model.onnx_files.items():
        if isinstance(graph, Graph):
            yield from _check_external_data(path, graph)
            yield from _check_versions(model, path, graph)
            yield from _check_operators(model, path, graph)
            yield from check_graph(model, path, graph)
        elif (kind := format_of(path)) is Format.ORT:
            yield not_checked(path, f"it is {kind.value}")
        elif kind in (Format.ONNX, Format.UNKNOWN):  # for any other, check_formats says more
            text = f"This is not a complete ONNX model: {graph}."
            yield error(path, 1, text, "Copy or export it again.").named("file-format")


@rule("onnx-external-data")
def _check_external_data(path: Path, graph: Graph) -> Iterator[Finding]:
    missing = []
    for name, needed in graph.external_data.items():
        file = path.parent / name
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            text = f"Its weights are in {name!r}. ONNX Runtime reads none outside this folder."
            yield error(path, 1, text, "Save it again, with a plain file name as its location.")
            return
        if not os.path.isfile(file):  # noqa: PTH113  # pathlib raises for a name that is too long
            missing.append(name)
        elif format_of(file) is Format.LFS_POINTER:
            yield lfs_pointer(file)
        elif (size := file.stat().st_size) < needed:
            text = (
                f"This has {size:,} bytes, but {path.name} keeps {needed:,} of external data here."
            )
            yield error(file, 1, text, "Copy it again, from the same export.")
    if missing:
        more = f" and {len(missing) - MAX_LISTED:,} more" if missing[MAX_LISTED:] else ""
        yield error(
            path,
            1,
            "Its weights are external data, in files that are missing: "
            f"{', '.join(map(repr, missing[:MAX_LISTED]))}{more}.",
            f"Put them beside {path.name}. Keep their names: the model holds those.",
        )


def _check_versions(model: Model, path: Path, graph: Graph) -> Iterator[Finding]:
    release = model.config.release
    if release.image > NEWEST:
        return
    most_ir, most_opset = _LIMITS[max(image for image in _LIMITS if image <= release.image)]
    if graph.ir_version > most_ir or graph.opset > most_opset:
        fits = (
            i for i, (ir, op) in _LIMITS.items() if graph.ir_version <= ir and graph.opset <= op
        )
        what = f"ONNX's IR version {graph.ir_version} with opset {graph.opset}"
        fix = f"Export it with an ir_version up to {most_ir}, and an opset up to {most_opset}."
        yield from release.lacks(what, next(fits, None), path, 1, fix)
    if any(t.data_type == "TYPE_BF16" for t in [*graph.inputs.values(), *graph.outputs.values()]):
        fix = "Cast to and from FP32 inside the graph."
        yield from release.lacks("An ONNX input or output in BF16", "26.03", path, 1, fix)


@rule("onnx-operator")
def _check_operators(model: Model, path: Path, graph: Graph) -> Iterator[Finding]:
    message = model.message
    accelerators = message.optimization.execution_accelerators
    if message.model_operations.op_library_filename or accelerators.ListFields():
        return  # either may bring more operators
    custom = sorted(
        f"{domain}:{name}"
        for domain, name in graph.operators
        if domain not in _OWN_DOMAINS and not domain.startswith(_OWN_PREFIXES)
    )
    if custom and model.config.knows("model_operations", "optimization"):
        yield error(
            path,
            1,
            f"It has custom operators, which ONNX Runtime lacks: {', '.join(custom[:MAX_LISTED])}.",
            'Name their library, as in model_operations { op_library_filename: "/libs/ops.so" }, '
            "or export the model without them.",
        )


@rule("onnx-settings")
def _check_settings(model: Model) -> Iterator[Finding]:
    config, groups = model.config, model.message.instance_group
    for key in _NUMBERS:
        value = config.parameters.get(key, "0")
        if not value.strip().lstrip("+-")[:1].isdigit():  # as C++ reads a number
            text = f"The parameter {key} is {value!r}."
            yield config.error(("parameters", key), text, 'Write a whole number, such as "1".')
    on_cpu = groups and all(group.kind == ModelInstanceGroup.KIND_CPU for group in groups)
    for device in ["cpu"] if on_cpu else _ACCELERATORS:
        field = f"{device}_execution_accelerator"
        listed = getattr(model.message.optimization.execution_accelerators, field)
        for number, each in enumerate(listed):
            place = ("optimization", "execution_accelerators", field, number)
            precision = each.parameters.get("precision_mode", "FP32")
            known = ["FP32", "FP16", "INT8", *["BF16"] * (config.release.image >= "26.02")]
            if each.name not in _ACCELERATORS[device]:
                text = f"The ONNX Runtime backend has no {field} {each.name!r}."
                yield config.error(place, text, choose_from(each.name, _ACCELERATORS[device]))
            elif each.name == "tensorrt" and precision not in known:
                text = (
                    f"In Triton {config.release.image}, there is no precision_mode {precision!r}."
                )
                sure = config.release.named or precision != "BF16"
                level = config.error if sure else config.warning
                yield level((*place, "parameters"), text, choose_from(precision, known))
