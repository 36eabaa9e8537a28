"""Which packages do these models need, and at which versions do they run here?"""

import ast
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tritonlab import LabError, material
from tritonlab_tools import repository
from tritonlab_tools.doctor.source import Source
from tritonlab_tools.files import read_text

FILE, MAX_BYTES = "requirements.txt", 100_000
_GIVEN = {*sys.stdlib_module_names, "triton_python_backend_utils", "c_python_backend_utils"}
# The same code as conda-forge's 0.9.2, which does not compile from PyPI.
_ON_PYPI = {"fasttext": "0.9.3"}
_INDEX_OPTION = r"--(extra-index-url|index-url|find-links)[ =]https?://[^\s@]+"


def for_models(source: Path, folders: Sequence[Path], config_name: str | None) -> list[str]:
    """The lines of the user's own requirements.txt files, and a pin for each other import."""
    files = [source / FILE, *(file for folder in folders for file in sorted(folder.rglob(FILE)))]
    own = [line for file in files if file.is_file() for line in read_requirements(file)]
    named = {name_of(line) for line in own if not line.startswith("--")}
    for line in own:
        if not re.search("^--|==|@", line):
            print(f"Warning: {line} is not pinned, so the next build may get another version.")
    installed, needed = metadata.packages_distributions(), set()
    for folder in folders:
        config = repository.read_config(folder, config_name)
        is_python = config.get("backend", "python") == "python"
        if is_python and "EXECUTION_ENV_PATH" not in repository.parameters(config):
            needed |= _distributions_for(folder, installed, trust_others=bool(named))
    pins = [f"{name}=={_version(name)}" for name in sorted(needed - named)]
    return list(dict.fromkeys([*own, *pins]))


def _distributions_for(
    folder: Path, installed: Mapping[str, list[str]], trust_others: bool
) -> set[str]:
    """With `trust_others`, an import that is not installed here is left to the user's own list."""
    found = set()
    own = {part for file in folder.rglob("*.py") for part in (file.stem, file.parent.name)}
    for source in sources_in(folder):
        found |= {"numpy", *_used_by_transformers(source)}  # Triton's own process imports NumPy
        for module, statement in source.imports.items():
            if module in _GIVEN or module in own:
                continue
            place = f"{source.path}:{statement.lineno}"
            if module in ("tritonlab", "tritonlab_tools"):
                raise LabError(
                    f"{place} imports {module}, which no image gets. The engines' reference "
                    "runtimes are for lessons only: package another model or config."
                )
            if module in installed:
                found |= set(installed[module])
            elif not trust_others and not _is_optional(source, statement):
                raise LabError(
                    f"{place} imports {module}, which is not installed here, so its version is "
                    f"not known. Write the line PACKAGE==VERSION in {folder / FILE}."
                )
    return {canonicalize_name(name) for name in found}


def sources_in(folder: Path) -> Iterator[Source]:
    for file in (each for each in material.files_in(folder) if each.suffix == ".py"):
        try:
            yield Source(file)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise LabError(f"{file} is not valid Python: {error}. Correct or remove it.") from None


def read_requirements(file: Path) -> list[str]:
    lines = []
    for number, raw in enumerate(read_text(file, MAX_BYTES).split("\n"), start=1):
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        if re.fullmatch(_INDEX_OPTION, line):
            lines.append(line)
        elif line:
            try:
                lines.append(str(Requirement(line)))
            except (InvalidRequirement, RecursionError):
                raise LabError(
                    f"{file}, line {number}, is not a requirement. Write one on each line, as "
                    "PACKAGE==VERSION, with two equals signs."
                    + " An index with no password is the only option allowed."
                    * (line[0] == "-")
                ) from None
    return lines


def name_of(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def _used_by_transformers(source: Source) -> list[str]:
    """It does not declare these, but its models and some tokenizers need them."""
    if "transformers" not in source.imports:
        return []
    makes_models = any(re.search("Model|For[A-Z]|^pipeline$", word) for word in source.words)
    return ["sentencepiece", "protobuf", *["torch"] * makes_models]


def _is_optional(source: Source, node: ast.AST) -> bool:
    while node in source.parents:
        node = source.parents[node]
        if isinstance(node, ast.Try | ast.If):
            return True
    return False


def _version(name: str) -> str:
    return _ON_PYPI.get(name) or metadata.version(name).partition("+")[0]  # PyPI has no +cpu
