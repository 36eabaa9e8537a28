"""The stubs and the reference page describe the module inside the running server."""

import ast
import json
import re
import runpy

import pytest
from helpers import ROOT, ask, write_model

from tritonlab.server import EmbeddedServer

PAGE_MAKER = runpy.run_path(str(ROOT / "docs/make_pb_utils.py"))

# Runs in the server. Describes each name as None (a constant), a signature, or a class's members.
INSPECTOR = """
import inspect
import c_python_backend_utils as compiled

def describe(thing):
    if inspect.isfunction(thing):
        return str(inspect.signature(thing))
    return thing.__doc__.strip().splitlines()[0] if inspect.isroutine(thing) else None

def members(owner):
    names = [n for n in vars(owner) if n[0] != "_" or n == "__init__" or "dlpack" in n]
    found = {name: getattr(owner, name) for name in names}
    return {name: thing for name, thing in found.items() if not inspect.ismodule(thing)}

def survey():
    found = members(pb_utils)
    for name in ("InferenceResponseSender", "InferenceTrace", "Metric"):
        found["_" + name] = getattr(compiled, name)
    return {
        name: {n: describe(m) for n, m in members(thing).items() if not inspect.isclass(m)}
        if inspect.isclass(thing) else describe(thing)
        for name, thing in found.items()
    }
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    write_model(repository, answer="json.dumps([survey(), list(self.args)])", top=INSPECTOR)
    with EmbeddedServer(repository, models=["echo"]) as server:
        return json.loads(ask(server.endpoint("echo")))


def live_shape(description):
    """Each parameter as (its keyword, or None if it has none; whether it has a default)."""
    if isinstance(description, dict):
        # A class that cannot be made from Python still has an __init__, which takes anything.
        return {
            n: live_shape(d) for n, d in description.items() if "Initialize self" not in (d or "")
        }
    if description is None:
        return None
    inside = re.sub(
        r"\[.*?\]|<.*?>", "", description[description.index("(") + 1 : description.rindex(")")]
    )
    parameters = [(re.match(r"\w+", p)[0], "=" in p) for p in inside.split(", ") if p]
    return [
        (None if re.fullmatch(r"arg\d", n) else n, default)
        for n, default in parameters
        if n != "self"
    ]


def stub_shape(nodes):
    shapes = {}
    for node in nodes:
        if isinstance(node, ast.ClassDef) and (node.name[0] != "_" or ast.get_docstring(node)):
            shapes[node.name] = stub_shape(node.body)
        elif isinstance(node, ast.AnnAssign):
            shapes[node.target.id] = None
        elif isinstance(node, ast.FunctionDef):
            a = node.args
            names = [None for p in a.posonlyargs if p.arg != "self"]
            names += [p.arg for p in a.args if p.arg != "self"]
            shape = [(name, i >= len(names) - len(a.defaults)) for i, name in enumerate(names)]
            shape += [(p.arg, bool(d)) for p, d in zip(a.kwonlyargs, a.kw_defaults, strict=True)]
            shapes.setdefault(node.name, shape)  # the first overload has the defaults
    return shapes


def test_stubs_have_the_live_modules_names_parameters_and_defaults(live):
    expected = live_shape(live[0])
    # Bound as a method but called on the class, so its first parameter is named `self`.
    expected["Tensor"]["from_dlpack"].insert(0, (None, False))
    assert stub_shape(ast.parse(PAGE_MAKER["STUBS"].read_text()).body) == expected


def test_the_page_is_up_to_date_and_names_everything(live):
    page = (ROOT / "docs/pb_utils.md").read_text(encoding="utf-8")
    assert page == PAGE_MAKER["page"](), "run: python docs/make_pb_utils.py"
    module, initialize_arguments = live
    members = [name for thing in module.values() if isinstance(thing, dict) for name in thing]
    names = {*(name.lstrip("_") for name in module), *members, *initialize_arguments} - {"__init__"}
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", page)] == []
