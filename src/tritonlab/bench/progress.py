"""Show that a long run is still going."""

import sys
from typing import Any

from tqdm import tqdm


def progress(**options: Any) -> Any:
    """A tqdm bar in a terminal or a notebook, which a log file is spared."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(leave=False, disable=not watched, **options)
