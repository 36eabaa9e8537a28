"""Jupyter's settings for the course."""

import hashlib
import os
from pathlib import Path

from jupyter_server.services.contents.filecheckpoints import AsyncFileCheckpoints


class CheckpointsInOneFolder(AsyncFileCheckpoints):
    """Keeps .ipynb_checkpoints/ out of model repositories, where Triton takes it for a model."""

    def checkpoint_path(self, checkpoint_id: str, path: str) -> str:
        path = path.strip("/")
        if not path.startswith("notebooks/"):
            # At the top, under a name that keeps one model.py apart from the next.
            path = hashlib.sha256(path.encode()).hexdigest()[:16] + Path(path).suffix
        return str(super().checkpoint_path(checkpoint_id, path))  # type: ignore[no-untyped-call]


c = get_config()  # type: ignore[name-defined]  # noqa: F821
c.AsyncFileContentsManager.checkpoints_class = CheckpointsInOneFolder
# Not a login shell: Debian's /etc/profile would take tritonserver and perf_analyzer off the PATH.
c.ServerApp.terminado_settings = {"shell_command": [os.environ.get("SHELL") or "bash"]}
