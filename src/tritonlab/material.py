"""Where the course's own files are: inside an installed package, or in a checkout."""

import os
from pathlib import Path

from tritonlab import LabError

PACKAGE = Path(__file__).resolve().parent
IN_CHECKOUT = not (PACKAGE / "course_files").is_dir()
ROOT = PACKAGE.parents[1] if IN_CHECKOUT else PACKAGE / "course_files"
FT_REPOSITORY = "engines/fastertransformer/model_repository"
LLM_REPOSITORY = "engines/tensorrt_llm/model_repository"
LLAMA_CPP_REPOSITORY = "engines/llama_cpp/model_repository"
REPOSITORIES = ("model_repository", FT_REPOSITORY, LLM_REPOSITORY, LLAMA_CPP_REPOSITORY, "practice")
START_PAGE = "notebooks/00_start_here.md"
POINTER = ".from"  # FILE.from says where the course makes FILE


def lessons() -> dict[str, Path]:
    """Each lesson's notebook, by its two-digit number."""
    return {path.name[:2]: path for path in sorted(ROOT.glob("notebooks/[0-9][0-9]_*.ipynb"))}


def lesson_number(text: str) -> str:
    """The number of the lesson that `text` names: 1, 01, or its notebook."""
    number = Path(text).name.partition("_")[0].zfill(2)
    if number not in lessons():
        raise LabError(f"There is no lesson {text!r}. These exist: {', '.join(lessons())}.")
    return number


def files_in(folder: Path) -> list[Path]:
    """The files below `folder`, without those made from a pointer, or by Python and Jupyter."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not os.path.lexists(f"{path}{POINTER}")
        and not any(
            part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts
        )
    ]
