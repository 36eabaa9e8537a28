"""Which Triton a lesson's request goes to: the learner's own, or a shared one."""

import os
from pathlib import Path

from tritonlab.course import material, weights
from tritonlab.course.tracks import Track
from tritonlab.errors import LabError
from tritonlab.server import EmbeddedServer, Endpoint, repository
from tritonlab.server.remote import RemoteServer

# Kept for the kernel's life, so that running the set-up cell again leaves addresses valid.
_own: dict[tuple[Path, str, str | None], EmbeddedServer] = {}


class Servers:
    def __init__(self, workspace: Path, track: Track) -> None:
        self._workspace, self._track = workspace, track
        self._repositories = [workspace / n for n in ("model_repository", "practice", "scratch")]
        (workspace / "scratch").mkdir(exist_ok=True)
        self._files: dict[tuple[str, str | None], dict[Path, int]] = {}  # as last loaded
        url = os.environ.get("TRITON_URL", "").strip()
        self.shared = RemoteServer(url) if url else None

    def own(self, config: str | None) -> EmbeddedServer:
        """The learner's server for this config name; Triton takes one name, at its start."""
        key = (self._workspace, self._track.name, config)
        if key not in _own:
            _own[key] = EmbeddedServer(
                *self._repositories, config_name=config, gpu=self._track.uses_gpu()
            )
        elif not _own[key].running:
            _own[key].restart()
        return _own[key]

    def serve(self, model: str, config: str | None) -> Endpoint:
        folder = repository.model_folder(self._repositories, model)
        if not self.shared or folder.parent.name != "model_repository":
            return self.load(model, config)
        if config is not None:
            repository.require_config_name(folder.parent.iterdir(), config)
        return self.shared.endpoint(model, repository.read_config(folder, config))

    def load(self, model: str, config: str | None) -> Endpoint:
        needed = repository.with_called_models(self._repositories, [model], config)
        server = self.own(config)
        for name in reversed(needed):
            folder = repository.model_folder(self._repositories, name)
            files = {path: path.stat().st_mtime_ns for path in material.files_in(folder)}
            # A model that is only called by this one stays loaded, unless it was edited.
            if (
                name == model
                or not server.is_loaded(name)
                or self._files.get((name, config)) != files
            ):
                server.load(name, parameters=weights.prepare_model(folder, self._track, config))
                self._files[name, config] = files
        return server.endpoint(model)

    def require_alive(self) -> None:
        if self.shared:
            self.shared.version()
        if not all(server.running for server in self._mine().values()):
            raise LabError(
                "Your Triton has stopped, so the exercise was not judged. "
                "Run the lab.serve cell again to restart it."
            )

    def stop(self) -> None:
        for key, server in self._mine().items():
            server.stop()
            del _own[key]

    def _mine(self) -> dict[tuple[Path, str, str | None], EmbeddedServer]:
        return {key: server for key, server in _own.items() if key[0] == self._workspace}
