"""Keeps Jupyter's hidden .ipynb_checkpoints/ out of model repositories.

Jupyter makes one beside any file that is saved, renamed or deleted. Triton takes it for a model.
"""

import hashlib
from pathlib import Path

from jupyter_server.services.contents.filecheckpoints import AsyncFileCheckpoints


class CheckpointsInOneFolder(AsyncFileCheckpoints):
    def checkpoint_path(self, checkpoint_id: str, path: str) -> str:
        path = path.strip("/")
        if not path.startswith("notebooks/"):
            # At the top, under a name that keeps one model.py apart from the next.
            path = hashlib.sha256(path.encode()).hexdigest()[:16] + Path(path).suffix
        return str(super().checkpoint_path(checkpoint_id, path))  # type: ignore[no-untyped-call]


c = get_config()  # type: ignore[name-defined]  # noqa: F821
c.AsyncFileContentsManager.checkpoints_class = CheckpointsInOneFolder
