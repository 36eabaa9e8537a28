"""What users set in environment variables."""

import contextlib
import os
from pathlib import Path

from platformdirs import user_cache_path

from tritonlab import LabError

LARGEST = 86_400


def cache_folder() -> Path:
    chosen = os.environ.get("TRITONLAB_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("tritonlab")


def positive_number(variable: str, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= LARGEST:
            return float(text)
    raise LabError(
        f"{variable} is {text!r}. Set it to a number above 0 and up to {LARGEST:,}, "
        f"such as {default:g}."
    )
