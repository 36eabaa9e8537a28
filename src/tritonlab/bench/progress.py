"""Show that a long run is still going."""

import sys
from typing import Any

from tqdm import tqdm


def progress(**options: Any) -> Any:
    """A tqdm bar in a terminal or a notebook, which a log file is spared."""
    if "ipykernel" in sys.modules:  # on standard error, it would leave an empty pink box
        return tqdm(leave=False, file=sys.stdout, **options)
    return tqdm(leave=False, disable=None, **options)
