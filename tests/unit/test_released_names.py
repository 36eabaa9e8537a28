"""Whatever commit 66f61ba released still works. Each test lists all that is lost."""

import ast
import dis
import inspect
import pkgutil
import re
import tomllib
import typing

import pytest
import typer
from helpers import ROOT

from tritonlab import LabError, cli, material
from tritonlab.course.workspace import open_workspace
from tritonlab.server.remote import shared_endpoint
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository

RELEASED = tomllib.loads((ROOT / "tests/stored/released-66f61ba.toml").read_text("utf-8"))
SETTINGS = RELEASED["settings"]


def find(name):
    """What `name` means today, or None. In it, `f()` is the class of what f returns or holds."""
    start, *steps = name.replace("()", ".()").split(".")
    owner, found = None, pkgutil.resolve_name(start)
    for before, step in zip([start, *steps], steps, strict=False):
        if step == "()":
            hints = typing.get_type_hints(found or owner)
            found = hints["return" if found else before]
            while typing.get_args(found):
                found = typing.get_args(found)[0]
        elif inspect.ismodule(found) and not hasattr(found, step):
            try:
                found = pkgutil.resolve_name(f"{found.__name__}.{step}")
            except AttributeError:
                return None
        else:
            owner, found = found, getattr(found, step, None)
    return found


def signature_of(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None"))


def old_calls_work(old, new):
    """Whether each call that fits `old` gives the same arguments to `new`."""
    before = list(old.parameters.values())
    now = [parameter for parameter in new.parameters.values() if parameter.name != "self"]
    for place, was in enumerate(before):
        starred = was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD)
        same = next(
            (p for p in now if (p.kind == was.kind if starred else p.name == was.name)), None
        )
        if not same or same.kind not in (was.kind, was.POSITIONAL_OR_KEYWORD):
            return False
        if was.kind < was.KEYWORD_ONLY and now.index(same) != place:
            return False
        if was.default is not was.empty and (
            same.default is was.empty or was.default not in (..., same.default)
        ):
            return False
        now[now.index(same)] = same.replace(default=None) if not starred else same
    return all(p.default is not p.empty or "VAR" in p.kind.name for p in now)


@pytest.mark.parametrize(
    ("new", "works"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a=0, b=1, c=2, d=3, **more)", True),
        *((new, False) for new in ["(x, b=1, *, c=2)", "(a, c=2, b=1)", "(a, b=1)"]),
        *((new, False) for new in ["(a, *, b=1, c=2)", "(a, /, b=1, c=2)", "(a, b, c=2)"]),
        *((new, False) for new in ["(a, b=1, *, c=3)", "(a, b=1, *, c=2, d)"]),
    ],
)
def test_a_signature_may_only_grow(new, works):
    assert old_calls_work(signature_of("(a, b=1, *, c=2)"), signature_of(new)) == works


def test_functions_classes_and_methods_take_their_old_arguments():
    lost = {
        name: old
        for name, old in RELEASED["signatures"].items()
        if not callable(now := find(name))
        or not old_calls_work(signature_of(old), inspect.signature(now))
    }
    assert lost == {}


def attributes_of(kind):
    makers = [base.__init__ for base in kind.__mro__ if inspect.isfunction(base.__init__)]
    steps = [step for maker in makers for step in dis.get_instructions(maker)]
    assigned = {step.argval for step in steps if step.opname == "STORE_ATTR"}
    values = {name for name in dir(kind) if not inspect.isroutine(getattr(kind, name))}
    return {*values, *assigned, *getattr(kind, "__dataclass_fields__", ())}


def test_classes_have_their_attributes():
    lost = {
        name: missing
        for name, old in RELEASED["attributes"].items()
        if (missing := set(old) - attributes_of(find(name)) if find(name) else {"itself"})
    }
    assert lost == {}
    assert issubclass(find("tritonlab.server.LoadError"), LabError)


def definition(module, name):
    """Read from the source: these modules can be imported only inside Triton."""
    found = ast.parse((ROOT / "src" / f"{module.replace('.', '/')}.py").read_text("utf-8"))
    for part in name.split("."):
        names = {getattr(node, "name", None): node for node in found.body}
        for node in found.body:
            if isinstance(node, ast.ImportFrom) and part in [alias.name for alias in node.names]:
                return definition(node.module, name)
            if isinstance(node, ast.Assign):
                names |= {n.id: node for t in node.targets for n in ast.walk(t) if hasattr(n, "id")}
        if not (found := names.get(part)):
            return None
    return found


def test_what_model_files_import_takes_its_old_arguments():
    def works(node, old):
        if not isinstance(node, ast.FunctionDef):
            return node and not old
        for argument in ast.walk(node.args):
            argument.annotation = None
        return old_calls_work(signature_of(old), signature_of(f"({ast.unparse(node.args)})"))

    imports = RELEASED["model_imports"].items()
    assert [name for name, old in imports if not works(definition(*name.split(":")), old)] == []


def command_lines(words):
    """One with all that the command took, and one with only what it needed."""
    values = {"ARG": ["1"], "ARG...": ["1", "2"], "[ARG]": ["1"], "[ARG...]": ["1", "2"]}
    for chosen in (words, [word for word in words if word[0] == "A" or word[-1] == "!"]):
        yield [
            part
            for word in chosen
            for part in values.get(word) or [re.sub("=$", "=2", word.rstrip(".!"))]
        ]


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands_take_their_arguments_and_flags(name, commands):
    command = commands
    for word in name.split():
        command = command.commands[word]
    words = RELEASED["commands"][name].split()
    # Since `start` hands unknown options on, it would parse anything.
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert {word.partition("=")[0] for word in words if word[0] == "-"} <= flags
    repeated = {word.partition("=")[0] for word in words if word.endswith("=...")}
    assert repeated <= {
        flag for option in command.params if option.multiple for flag in option.opts
    }
    for line in command_lines(words):
        command.make_context(name, line)  # parses, and runs nothing


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(cli.app)


def test_variables_and_settings_are_still_read():
    code = "".join(file.read_text("utf-8") for file in ROOT.glob("src/**/*.py"))
    lesson = material.lessons()["01"].read_text("utf-8")
    named = set(re.findall(r'"(\w+)\\?"', code + lesson))
    assert {*SETTINGS["variables"], *SETTINGS["pytest"]} - named == set()
    in_compose = re.findall(r"\$\{(\w+)", (ROOT / "docker-compose.yml").read_text("utf-8"))
    assert set(SETTINGS["compose"]) - set(in_compose) == set()
    for track in SETTINGS["tracks"]:
        assert set(SETTINGS["roles"]) <= set(load_track(track).models)


@pytest.mark.parametrize("variable", SETTINGS["servers"])
def test_each_shared_server_has_its_two_variables(variable, monkeypatch):
    monkeypatch.setenv(variable, "127.0.0.1:10")
    monkeypatch.setenv(variable.replace("_URL", "_GRPC_URL"), "127.0.0.1:20")
    assert shared_endpoint("model", "127.0.0.1:10").grpc == "127.0.0.1:20"


def test_lessons_have_their_exercises():
    lost = [
        f"{number}/{name}"
        for number, names in RELEASED["exercises"].items()
        for name in names
        if f'(\\"{name}\\"' not in material.lessons()[number].read_text("utf-8")
    ]
    assert lost == []


def test_a_workspace_has_its_files(tmp_path):
    workspace = open_workspace(tmp_path)
    paths = [
        f"{folder}/{name}" for folder, names in RELEASED["workspace"].items() for name in names
    ]
    assert [path for path in paths if not (workspace / path).is_file()] == []


def tensors_of(config):
    for side in ("input", "output"):
        for tensor in config.get(side, []):
            name = tensor["name"] + "?" * tensor.get("optional", False)
            kind, dims = tensor["data_type"].removeprefix("TYPE_"), list(map(int, tensor["dims"]))
            yield f"{side} {name} {kind} {dims}"


@pytest.mark.parametrize("model", RELEASED["models"], ids=lambda model: model["folder"])
def test_models_have_their_configs_and_tensors(model):
    folder, old = ROOT / model["folder"], set(model["tensors"])
    for name in model["configs"]:
        assert (
            folder / ("config.pbtxt" if name == "default" else f"configs/{name}.pbtxt")
        ).exists()
        config = repository.read_config(folder, None if name == "default" else name)
        now = set(tensors_of(config))
        assert old - now == set()
        assert [new for new in now - old if new.startswith("input") and "?" not in new] == []
        assert (config.get("max_batch_size", 0) > 0) == model["batches"]
