"""The one folder for everything that the course makes locally."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tritonlab import LabError
from tritonlab.settings import cache_folder


def make_once(name: str, make: Callable[[Path], None]) -> Path:
    """Return the cache's folder `name`, having `make` fill it first if it does not exist."""
    folder = cache_folder() / name
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                # Renamed at the end, so an interrupted run leaves nothing that looks complete.
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                make(partial)
                partial.rename(folder)
    except OSError as error:
        raise LabError(
            f"Cannot make {folder}: {error.strerror}. "
            "Set TRITONLAB_CACHE to a folder that you can write to and that has room."
        ) from None
    return folder
