"""Display the real files in a notebook, so that no lesson pastes one."""

import ast
import difflib
import hashlib
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from IPython.display import display

from tritonlab import LabError, material
from tritonlab_tools.repository import not_found

MAX_BYTES = 200_000
_LANGUAGES = {
    ".py": "python",
    ".pyi": "python",
    ".pbtxt": "protobuf",
    ".json": "json",
    ".toml": "toml",
    ".yml": "yaml",
    ".yaml": "yaml",
}


def show(path: str | Path, symbol: str | None = None) -> None:
    """Display a folder as a tree, a file whole, or one function or class of a Python file."""
    text = excerpt(Path(path), symbol)
    title = f"{path}, {symbol}" if symbol else str(path)
    display_code(title, text, language_of(path), [source_note(Path(), path, symbol)])


def language_of(path: str | Path) -> str:
    if Path(path).name == "Dockerfile":
        return "dockerfile"
    return _LANGUAGES.get(Path(path).suffix, "text")


def show_diff(old: str | Path, new: str | Path, symbol: str | None = None) -> None:
    """Display what changes from one file to another, or within one symbol that both define."""
    changes = diff(excerpt(Path(old), symbol), excerpt(Path(new), symbol))
    notes = [source_note(Path(), path, symbol) for path in (old, new)]
    display_code(f"{old} → {new}", changes or "(no difference)", "diff", notes)


def diff(old: str, new: str) -> str:
    lines = list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=2))
    return "\n".join("..." if line.startswith("@@") else line for line in lines[3:])


def excerpt(path: Path, symbol: str | None = None) -> str:
    if path.is_relative_to("src/tritonlab") and not path.exists():  # a workspace has no src/
        path = material.PACKAGE / path.relative_to("src/tritonlab")
    if path.is_dir():
        return "\n".join([f"{path.name}/", *_tree(path, material.files_in(path))])
    if not path.is_file():
        ours = f" Get it back: lab.restore('{path}')" if (material.ROOT / path).exists() else ""
        raise LabError(f"There is no file {path}. Paths start at {Path.cwd()}.{ours}")
    if path.stat().st_size > MAX_BYTES:
        raise LabError(f"{path} is over {MAX_BYTES:,} bytes, too long to show. Open it instead.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return _definition(path, text, symbol) if symbol else text.rstrip()


def source_note(root: Path, path: str | Path, symbol: str | None = None) -> dict[str, str | None]:
    """Stored with an output, so that a test can tell when the file has changed under it."""
    digest = hashlib.sha256(excerpt(root / path, symbol).encode()).hexdigest()[:16]
    return {"path": str(path), "symbol": symbol, "sha256": digest}


def display_code(title: str, text: str, language: str, notes: list[dict[str, str | None]]) -> None:
    # Markdown, because GitHub and JupyterLab both colour it. Delimiters outgrow any in the text.
    longest = max(map(len, re.findall("`+", title + text)), default=0)
    quote, fence = "`" * (longest + 1), "`" * max(3, longest + 1)
    heading = " ".join(title.split())
    markdown = f"{quote} {heading} {quote}\n\n{fence}{language}\n{text}\n{fence}"
    display(
        {"text/markdown": markdown, "text/plain": f"{title}\n{text}"},
        raw=True,
        metadata={"tritonlab": {"shows": notes}},
    )


def _definition(path: Path, text: str, symbol: str) -> str:
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LabError(
            f"{path} is not valid Python: {error}. Correct it, or show it whole."
        ) from None
    kinds = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    definitions = [node for node in ast.walk(module) if isinstance(node, kinds)]
    by_name = {node.name: node for node in reversed(definitions)}
    for owner in definitions:
        by_name |= {f"{owner.name}.{n.name}": n for n in owner.body if isinstance(n, kinds)}
    if symbol not in by_name:
        names = {node.name for node in definitions}
        raise LabError(f"{path}: {not_found('function or class', symbol, names)}")
    node = by_name[symbol]
    first = min(part.lineno for part in [node, *node.decorator_list])
    return textwrap.dedent("\n".join(text.split("\n")[first - 1 : node.end_lineno]))


def _tree(folder: Path, files: list[Path], indent: str = "") -> Iterator[str]:
    names = sorted({file.relative_to(folder).parts[0] for file in files})
    for name in names:
        last, child = name == names[-1], folder / name
        yield f"{indent}{'└── ' if last else '├── '}{name}{'/' if child.is_dir() else ''}"
        inside = [file for file in files if child in file.parents]
        yield from _tree(child, inside, indent + ("    " if last else "│   "))
