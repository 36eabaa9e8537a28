"""Rules about a model.py, by itself and against its config."""

import ast
import builtins
import importlib.machinery
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tritonclient.grpc.model_config_pb2 import ModelConfig

from tritonlab_tools.doctor.formats import Format, format_of
from tritonlab_tools.doctor.models import MAX_CODE_BYTES, Model, is_small_file
from tritonlab_tools.doctor.performance import check_slow_code
from tritonlab_tools.doctor.source import Source, called_name
from tritonlab_tools.findings import Finding, choose_from, closest, error, rule, warning

_GIVEN = {*sys.stdlib_module_names, "triton_python_backend_utils", "tritonlab"}
_METHODS = {"execute": "self, requests", "initialize": "self, args", "finalize": "self"}
_LOOK_UPS = {
    "get_input_tensor_by_name": "input",
    "get_input_config_by_name": "input",
    "get_output_config_by_name": "output",
}
_ARGS = ["model_config", "model_repository", "model_version", "model_name"]
_ARGS += ["model_instance_kind", "model_instance_name", "model_instance_device_id"]
_INSIDE: dict[tuple[str | None, str | None], str] = {
    ("args", "model_config"): "JSON",
    ("config", "parameters"): "parameters",
}
_NEWER_PYTHON = re.compile(r"""\bf["']|\w\[\*|^\s*(except\s*\*|type \w+.*=|(def|class) \w+\[)""")


@rule("code-syntax")
def check_code(model: Model) -> Iterator[Finding]:
    for path in filter(Path.is_file, model.code_files if model.runs_own_python else []):
        if not is_small_file(path):
            yield warning(path, 1, f"Over {MAX_CODE_BYTES:,} bytes, so not read.", "Split it.")
            continue
        if format_of(path) is Format.LFS_POINTER:  # check_formats reports it
            continue
        try:
            source = Source(path)
            yield from _check_class(source)
            yield from _check_names(source)
            yield from _check_imports(model, source)
            if model.config.knows("input", "output", "parameters", "model_transaction_policy"):
                yield from _check_tensor_names(model, source)
                yield from _check_keys(model, source)
                yield from _check_responses(model, source)
                yield from check_slow_code(model, source)
        except SyntaxError as problem:
            # The server's Python may be newer than ours, and know more syntax.
            newer = sys.version_info < (3, 12) and _NEWER_PYTHON.search(problem.text or "")
            text = f"Python {sys.version.split()[0]} cannot read this line: {problem.msg}."
            yield (warning if newer else error)(path, problem.lineno or 1, text, "Correct it.")
        except (RecursionError, MemoryError, ValueError):
            yield warning(path, 1, "This nests too deeply to be read, or is not text.", "Check it.")


@rule("code-class")
def _check_class(source: Source) -> Iterator[Finding]:
    path = source.path
    if not source.bound_names & {"TritonPythonModel", "*"}:
        classes = [node for node in source.tree.body if isinstance(node, ast.ClassDef)]
        line = classes[-1].lineno if classes else 1
        yield error(path, line, "There is no class TritonPythonModel.", "Use exactly that name.")
    if not source.model or not source.stands_alone:
        return
    for name, wanted in _METHODS.items():
        method, fix = source.methods.get(name), f"Write def {name}({wanted})."
        near = closest(name, set(source.methods) - source.words - set(_METHODS))
        if method is None and (name == "execute" or near):
            line = source.methods[near].lineno if near else source.model.lineno
            text = f"The class has no method {name}{f', and nothing calls {near}' if near else ''}."
            yield (error if name == "execute" else warning)(path, line, text, fix)
        elif method and not method.decorator_list and not method.args.vararg:
            most = len(method.args.posonlyargs + method.args.args)
            if not most - len(method.args.defaults) <= len(wanted.split()) <= most:
                level = warning if name == "finalize" else error
                yield level(path, method.lineno, f"Triton cannot call this {name}.", fix)


@rule("undefined-name")
def _check_names(source: Source) -> Iterator[Finding]:
    known = source.bound_names | set(dir(builtins)) | {"__file__", "__builtins__"}
    unknown: dict[str, ast.Name] = {}
    for node in [] if source.bound_names & {"*"} or "globals" in source.words else source.certain:
        if isinstance(node, ast.Name) and node.id not in known:
            unknown[node.id] = min(unknown.get(node.id, node), node, key=lambda n: n.lineno)
    for name, node in unknown.items():
        meant = closest(name, source.bound_names)
        fix = f"Write {meant}, or import {name}." if meant else "Import or define it."
        yield error(source.path, node.lineno, f"The name {name} is not defined.", fix)


@rule("missing-package")
def _check_imports(model: Model, source: Source) -> Iterator[Finding]:
    if "EXECUTION_ENV_PATH" in model.config.parameters or "sys.path" in ast.unparse(source.tree):
        return
    places = [str(source.path.parent), str(model.folder), *filter(None, sys.path)]
    for name, statement in source.imports.items():
        needed = statement in source.certain and name not in _GIVEN
        if needed and not importlib.machinery.PathFinder.find_spec(name, places):
            meant = closest(name, [path.stem for path in source.path.parent.glob("*.py")])
            yield warning(
                source.path,
                statement.lineno,
                f"{name} is neither beside this file nor installed here. The server's Python may "
                "have it, or the load will fail.",
                f"Did you mean {meant}?" if meant else "Install it where the server runs.",
            )


@rule("code-tensor")
def _check_tensor_names(model: Model, source: Source) -> Iterator[Finding]:
    if model.may_complete_itself:
        return
    message, sequences = model.message, model.message.sequence_batching
    declared = {side: [t.name for t in getattr(message, side)] for side in ("input", "output")}
    if not declared["input"] and not declared["output"]:
        fix = "Declare each tensor, with its name, data_type and dims."
        yield model.config.warning((), "The config declares no inputs and no outputs.", fix)
    added = [each.name for each in sequences.control_input]
    added += [state.input_name for state in sequences.state]
    added += [name for each in message.batch_input for name in each.target_name]
    for call in source.calls(*_LOOK_UPS):
        side = _LOOK_UPS[ast.unparse(call.func).rpartition(".")[2]]
        name = source.text_of(call.args[1]) if len(call.args) == 2 else None
        if name is not None and name not in declared[side] + added:
            yield (error if source.must_have_a_value(call) else warning)(
                source.path,
                call.lineno,
                f"The code asks for the {side} {name!r}, and gets None: {model.config.path.name} "
                f"has {', '.join(map(repr, declared[side])) or f'no {side}s'}.",
                choose_from(name, declared[side]),
            )
    tensors = [call for call in source.calls("Tensor", "from_dlpack") if call.args]
    made = {source.text_of(call.args[0]): call for call in tensors}
    for name in declared["output"] if made and None not in made else []:
        if name not in source.words and len(list(source.path.parent.glob("*.py"))) == 1:
            others = [str(each) for each in made if each not in declared["output"]]
            yield warning(
                source.path,
                made[others[0] if others else next(iter(made))].lineno,
                f"The code never makes the output {name!r}, so callers get nothing for it."
                + (f" Triton drops {others[0]!r}, which is not declared." if others else ""),
                "Use the same name in the code and the config.",
            )


@rule("code-parameter")
def _check_keys(model: Model, source: Source) -> Iterator[Finding]:
    """Follow `args` through initialize: into the config, and from there into its parameters."""
    start = source.methods.get("initialize")
    if not start or len(start.args.args) != 2:
        return
    holds = {start.args.args[1].arg: "args"}
    keys = {"args": _ARGS, "config": list(ModelConfig.DESCRIPTOR.fields_by_name)}
    keys |= {"parameters": sorted(model.config.parameters), "parameter": ["string_value"]}

    def content(node: ast.AST) -> str | None:
        if isinstance(node, ast.Call) and called_name(node) == "loads" and node.args:
            return "config" if content(node.args[0]) == "JSON" else None
        if isinstance(node, ast.Subscript):
            if content(node.value) == "parameters":
                return "parameter"
            return _INSIDE.get((content(node.value), source.text_of(node.slice)))
        return holds.get(ast.unparse(node)) if isinstance(node, ast.Name | ast.Attribute) else None

    nodes = [node for node in ast.walk(start) if isinstance(node, ast.Assign | ast.Subscript)]
    for node in sorted(nodes, key=lambda n: (n.end_lineno or 0, isinstance(n, ast.Assign))):
        if isinstance(node, ast.Assign):
            holds |= dict.fromkeys(map(ast.unparse, node.targets), content(node.value) or "")
            continue
        kind, key = content(node.value) or "", source.text_of(node.slice)
        if kind not in keys or key is None or key in keys[kind]:
            continue
        if not isinstance(node.ctx, ast.Load):
            keys[kind] = [*keys[kind], key]
        elif node in source.certain and kind == "parameters":
            text = f"The code reads the parameter {key!r}, which {model.config.path.name} lacks."
            fix = choose_from(key, keys[kind]) if keys[kind] else "Add it under `parameters`."
            yield error(source.path, node.lineno, text, fix)
        elif node in source.certain and closest(key, keys[kind]) and key != "model_metrics":
            text = f"There is no key {key!r} in the {kind}."
            yield error(source.path, node.lineno, text, choose_from(key, keys[kind]))


def _sends_once(source: Source) -> bool:
    """Whether each send has both a response and flags, as a model that is not decoupled needs."""
    calls = (node for node in ast.walk(source.tree) if isinstance(node, ast.Call))
    sends = [call for call in calls if getattr(call.func, "attr", "") == "send"]
    return bool(sends) and all(len(call.args) + len(call.keywords) == 2 for call in sends)


@rule("code-response")
def _check_responses(model: Model, source: Source) -> Iterator[Finding]:
    execute = source.methods.get("execute")
    if not execute or execute.decorator_list:
        return
    returns = [
        node
        for node in ast.walk(execute)
        if isinstance(node, ast.Return) and source.function_of(node) is execute
        if node.value and ast.unparse(node.value) != "None"
    ]
    sends = "get_response_sender" in source.words
    alone = source.stands_alone and len(list(source.path.parent.rglob("*.py"))) == 1
    if not model.message.model_transaction_policy.decoupled:
        if not returns and not sends and alone:
            fix = "Return a list, with a response for each request."
            yield error(source.path, execute.lineno, "execute returns nothing.", fix)
        elif not returns and sends and not (model.may_complete_itself or _sends_once(source)):
            yield model.config.warning(
                ("model_transaction_policy",),
                "The code uses a response sender, but the model is not decoupled. It may send "
                "only one response, together with the final flag.",
                "To stream, add model_transaction_policy { decoupled: true }",
            )
    elif returns and not sends and alone:
        yield model.config.error(
            ("model_transaction_policy",),
            "The model is decoupled, but its execute returns the responses.",
            "Delete this line, or send them with request.get_response_sender().",
        )
    elif sends and alone and not re.search("FINAL|flags", ast.unparse(source.tree)):
        yield warning(
            source.path,
            execute.lineno,
            "No final flag is sent, so no stream ever ends.",
            "End each with flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL.",
        )
