"""A config names folders as its container sees them. Find them on this side."""

import os
from pathlib import Path


def above(folder: Path) -> Path:
    return folder / ".." if folder.name in ("", "..") else folder.parent


def find_folder(written: str, repository: Path) -> Path | None:
    """The folder itself, or else the longest end of its path that is in or beside `repository`."""
    parts = [part for part in Path(written).parts if part != "/"]
    if not parts or ".." in parts:
        return None
    ends = [Path(*parts[start:]) for start in range(min(len(parts), 20))]
    nearby = [base / end for end in ends for base in (repository, above(repository))]
    own = [Path(written)] if written.startswith("/") else []
    # Path.is_dir would raise for a name that is too long.
    return next(filter(os.path.isdir, [*own, *nearby]), None)
