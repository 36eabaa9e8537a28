"""Numbers that users set in environment variables."""

import contextlib
import os

from tritonlab.errors import LabError

LARGEST = 86_400


def positive_number(variable: str, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= LARGEST:
            return float(text)
    raise LabError(
        f"{variable} is {text!r}. Set it to a number above 0 and up to {LARGEST:,}, "
        f"such as {default:g}."
    )
