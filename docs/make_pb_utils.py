"""Writes pb_utils.md from the type stubs, so that each description exists once."""

import ast
import re
from pathlib import Path

DOCS = Path(__file__).parent
STUBS = DOCS.parent / "src" / "triton_python_backend_utils-stubs" / "__init__.pyi"

INTRODUCTION = """\
# `triton_python_backend_utils`

The module that every `model.py` imports, usually as `pb_utils`, as of Triton 2.51. It exists only
inside the server: part of it is compiled into the program that runs your model.

- **Editors.** tritonlab installs type stubs for it. Point your editor at the course's Python
  (`.venv/bin/python` in a checkout) for completion and type checks.
- **Not at import time.** Triton adds the classes, except `ModelConfig`, only after it has imported
  `model.py`. Use them inside methods, and put `from __future__ import annotations` at the top of a
  file that names them in annotations.
- **Text is ASCII by default** in a model's process, though the course's server switches it to
  UTF-8. To work anywhere, give `open()` an `encoding="utf-8"`, and log with `Logger`, not `print`.

This page is made from the stubs, and a test compares the stubs with the module in a running server.

CONTENTS

## Your side: `TritonPythonModel`

| Method | Triton calls it |
|---|---|
| `initialize(self, args)` | Once for each instance, at load. Optional. |
| `execute(self, requests)` | With a list of requests. Return one response for each, in order. |
| `finalize(self)` | Once for each instance, at unload. Optional. |
| `auto_complete_config(config)` | Before `initialize`, to fill in a config. Optional, and static. |

Every value in `args` is a string:

| Key | Value |
|---|---|
| `model_config` | The whole config, as JSON |
| `model_name`, `model_version` | The model's name and this version's number |
| `model_repository` | The path of the *model's* folder, despite the key's name |
| `model_instance_name` | This instance's name |
| `model_instance_kind` | `CPU`, `GPU` or `MODEL` |
| `model_instance_device_id` | Which GPU |

To refuse one request, put an [error](#errors) in its place in the list of responses:

```python
error = pb_utils.TritonError("INPUT_TEXT is too long", pb_utils.TritonError.INVALID_ARG)
responses.append(pb_utils.InferenceResponse(error=error))
```
"""


def signature(function: ast.FunctionDef, name: str) -> str:
    arguments = re.sub(r"^self(, )?|, /", "", ast.unparse(function.args))
    returns = ast.unparse(function.returns) if function.returns else "None"
    text = f"{name}({arguments})" + ("" if returns == "None" else f" -> {returns}")
    return re.sub(r"\b_(?=[A-Z])", "", text).replace(" | Any", " | None")


def entries(nodes: list[ast.stmt], owner: str = "") -> list[str]:
    lines = []
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
            name = owner if node.name == "__init__" else node.name
            lines.append(f"- `{signature(node, name)}`\\\n  {text}")
    constants = [
        f"`{owner + '.' if owner else ''}{ast.unparse(node.target)}`"
        for node in nodes
        if isinstance(node, ast.AnnAssign)
    ]
    return (
        [*lines, f"- {'Constants: ' if owner else ''}{', '.join(constants)}"]
        if constants
        else lines
    )


def page() -> str:
    pieces = re.split(r"^# (.*)\n", STUBS.read_text(encoding="utf-8"), flags=re.MULTILINE)
    links = [f"[{name}](#{name.lower().replace(' ', '-')})" for name in pieces[1::2]]
    parts = [INTRODUCTION.rstrip().replace("CONTENTS", " · ".join(links))]
    for heading, code in zip(pieces[1::2], pieces[2::2], strict=True):
        nodes = ast.parse(code).body
        parts += [f"## {heading}", "\n".join(entries(nodes))]
        for node in nodes:
            if isinstance(node, ast.ClassDef) and (text := ast.get_docstring(node)):
                name = node.name.lstrip("_")
                parts += [f"### `{name}`", text, "\n".join(entries(node.body, name))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    (DOCS / "pb_utils.md").write_text(page(), encoding="utf-8")
