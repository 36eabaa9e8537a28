"""What can be told of a model.py by reading it. Nothing is imported or run."""

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
_TRY_STAR = getattr(ast, "TryStar", ast.Try)  # Python 3.10 has no except*
_ONLY_SOMETIMES = (ast.Try, _TRY_STAR, ast.While, ast.Match, ast.Lambda, ast.ClassDef)
_LEAVES = (ast.Return, ast.Continue, ast.Break)


def called_name(node: ast.AST) -> str:
    """`exec` for both exec(...) and request.exec(...). Empty if this is no call."""
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "attr", getattr(node.func, "id", "")))


class Source:
    def __init__(self, path: Path) -> None:
        """Raises SyntaxError."""
        self.path = path
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.tree = ast.parse(path.read_bytes())
        self.nodes = list(ast.walk(self.tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        classes = (node for node in self.nodes if isinstance(node, ast.ClassDef))
        self.model = next((each for each in classes if each.name == "TritonPythonModel"), None)
        body = self.model.body if self.model else []
        self.methods = {node.name: node for node in body if isinstance(node, Function)}

    @cached_property
    def bound_names(self) -> set[str]:
        """Every name that gets a value anywhere. It has "*" after a star import."""
        names = set()
        for node in self.nodes:
            if isinstance(node, ast.alias):
                names.add((node.asname or node.name).partition(".")[0])
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            elif isinstance(name := getattr(node, "name", None), str):
                names.add(name)
        return names

    @cached_property
    def words(self) -> set[str]:
        """Its strings, names and attributes."""
        found = (getattr(n, field, None) for n in self.nodes for field in ("value", "id", "attr"))
        return {word for word in found if isinstance(word, str)}

    @cached_property
    def imports(self) -> dict[str, ast.stmt]:
        found: dict[str, ast.stmt] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                found = {alias.name.partition(".")[0]: node for alias in node.names} | found
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.setdefault(node.module.partition(".")[0], node)
        return found

    @property
    def stands_alone(self) -> bool:
        """Whether the class has no methods but those that we see."""
        if not self.model or self.model.decorator_list:
            return False
        only_methods = not any(isinstance(node, ast.Assign | ast.If) for node in self.model.body)
        return only_methods and all(ast.unparse(base) == "object" for base in self.model.bases)

    def calls(self, *names: str) -> list[ast.Call]:
        return [n for n in self.nodes if isinstance(n, ast.Call) and called_name(n) in names]

    def text_of(self, node: ast.AST) -> str | None:
        """A string, written out or through a name that is given just one value."""
        if isinstance(node, ast.Name):
            stores = [
                n for n in self.nodes if isinstance(n, ast.Name | ast.arg) and _binds(n, node.id)
            ]
            owner = self.parents[stores[0]] if len(stores) == 1 else None
            node = owner.value if isinstance(owner, ast.Assign) else node
        return (
            node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
        )

    @cached_property
    def certain(self) -> set[ast.AST]:
        """The nodes that run for every load or every request, as far as can be told."""
        functions = {n.name: n for n in self.tree.body if isinstance(n, Function)} | self.methods
        roots = [self.methods[name] for name in ("initialize", "execute") if name in self.methods]
        found = set(_always(self.tree.body))
        for function in roots:  # grows while we walk it
            for node in _always(function.body):
                found.add(node)
                callee = functions.get(called_name(node))
                if callee and callee not in roots and _is_own_call(node):
                    roots.append(callee)
        return found

    def function_of(self, node: ast.AST) -> ast.AST:
        while node in self.parents and not isinstance(node, Function):
            node = self.parents[node]
        return node

    def must_have_a_value(self, call: ast.Call) -> bool:
        """Whether None, as this call's result, is sure to raise."""
        parent = self.parents[call]
        if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
            uses = [
                node
                for node in ast.walk(self.function_of(call))
                if isinstance(node, ast.Name) and node.id == target.id and node is not target
            ]
            return bool(uses) and all(map(self._is_opened, uses)) and bool(self.certain & {*uses})
        return self._is_opened(call) and call in self.certain

    def _is_opened(self, node: ast.AST) -> bool:
        parent = self.parents[node]
        return isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node


def _binds(node: ast.Name | ast.arg, name: str) -> bool:
    if isinstance(node, ast.arg):
        return node.arg == name
    return node.id == name and not isinstance(node.ctx, ast.Load)


def _is_own_call(node: ast.AST) -> bool:
    assert isinstance(node, ast.Call)
    return not isinstance(node.func, ast.Attribute) or ast.unparse(node.func.value) == "self"


def _always(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        yield from _always_in(statement)
        if not isinstance(statement, Function | ast.ClassDef) and any(
            isinstance(node, _LEAVES) for node in ast.walk(statement)
        ):
            return


def _always_in(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, (*_ONLY_SOMETIMES, ast.FunctionDef, ast.AsyncFunctionDef)):
        return
    yield node
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If | ast.IfExp | ast.Assert):
        children = [node.test]
    elif isinstance(node, ast.BoolOp):
        children = [node.values[0]]
    elif isinstance(node, ast.AnnAssign):
        children = [node.value] if node.value else []
    elif isinstance(node, ast.For | ast.With):
        yield from _always(node.body)
        children = [node.iter] if isinstance(node, ast.For) else [*node.items]
    elif any(loop.ifs for loop in getattr(node, "generators", [])):
        children = []
    for child in children:
        yield from _always_in(child)
