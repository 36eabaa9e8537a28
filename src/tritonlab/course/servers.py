"""Which Triton a lesson's request goes to: the learner's own, or a shared one."""

import contextlib
import shlex
import threading
from pathlib import Path

from tritonlab import LabError, material, weights
from tritonlab.course.watching import end_if_busy
from tritonlab.gateway.process import Gateway
from tritonlab.server import EmbeddedServer, Endpoint
from tritonlab.server.embedded import UNLOAD_SECONDS
from tritonlab.server.quick_loading import QuickLoadingServer
from tritonlab.server.remote import FT, TRTLLM, VLLM, RemoteServer, shared_url
from tritonlab.sharing import variants
from tritonlab.weights.tracks import Track, own_track
from tritonlab_tools import repository
from tritonlab_tools.repository import callees

_COURSE = material.ROOT / "model_repository"
# Each engine's models, with the variable that names the real engine.
_ENGINES = {
    path.name: variable
    for engine, variable in [("fastertransformer", FT), ("tensorrt_llm", TRTLLM), ("vllm", VLLM)]
    for path in material.ROOT.glob(f"engines/{engine}/*_repository/*")
}
_ONLY_IN_PROFILE = {"gptj": "gptj", "vllm_model": "vllm"}

# Kept for the kernel's life, so that running the set-up cell again leaves addresses valid.
_own: dict[tuple[Path, str, str | None], EmbeddedServer] = {}
_gateways: dict[tuple[Path, str], Gateway] = {}


class Servers:
    def __init__(self, workspace: Path, track: Track) -> None:
        self._workspace, self._served_track, self._track = workspace, track, own_track(track)
        self._repositories = [workspace / n for n in (*material.REPOSITORIES, "scratch")]
        (workspace / "scratch").mkdir(exist_ok=True)
        self._files: dict[tuple[str, str | None], object] = {}  # as last loaded
        self.shared = RemoteServer(shared_url()) if shared_url() else None

    @property
    def own_track(self) -> Track:
        return self._track

    def own_model(self, name_or_role: str) -> str:
        return self._track.models.get(name_or_role, name_or_role)

    def served_model(self, name_or_role: str) -> str:
        return self._served_track.models.get(name_or_role, name_or_role)

    def own(self, config: str | None) -> EmbeddedServer:
        """The learner's server for this config name; Triton takes one name, at its start."""
        key = (self._workspace, self._track.name, config)
        if key not in _own:
            _own[key] = QuickLoadingServer(
                *self._repositories, config_name=config, gpu=self._track.uses_gpu()
            )
        elif not _own[key].running:
            _own[key].restart()
        return _own[key]

    def serve(self, model: str, config: str | None) -> Endpoint:
        if model in _ENGINES:
            return self._serve_engine(model, config)
        # The course's files, not the learner's: the shared server never sees their edits.
        folder = repository.find_models([_COURSE]).get(model)
        if folder and config is not None:  # a name that only a scratch copy has does not count
            mine = repository.find_models(self._repositories[:-1]).values()
            repository.require_config_name(_COURSE.iterdir() if self.shared else mine, config)
        if not self.shared or not folder:
            return self.load(model, config)
        try:  # all on one server, or a lesson would compare machines and not configs
            for compared in variants.optional_configs(model):
                _shared_endpoint(self.shared, folder, compared)
        except LabError:
            self.shared.version()  # a dead server must not pass for one without this model
            return self.load(model, config)
        return _shared_endpoint(self.shared, folder, config)

    def _serve_engine(self, model: str, config: str | None) -> Endpoint:
        variable = _ENGINES[model]
        if shared_url(variable) and config is None:
            return RemoteServer(shared_url(variable), variable).endpoint(model)
        if profile := _ONLY_IN_PROFILE.get(model):
            raise LabError(
                f"Only the real engine runs {model}. Start it with "
                f"`docker compose --profile {profile} up`, and use that JupyterLab."
            )
        return self.load(model, config or "cpu")

    def gateway(self, model: Endpoint) -> Gateway:
        """One for each name. It is kept while it runs, and the model stays where it is."""
        key = (self._workspace, model.name)
        old = _gateways.get(key)
        if not (old and old.running and old.model == model):
            self._stop_gateway(key)
            _gateways[key] = Gateway(model)
        print("$ ./lab", shlex.join(_gateways[key].arguments))
        return _gateways[key]

    def find_shared(self, model: str, config: str | None) -> Endpoint | None:
        if self.shared and model in repository.find_models([_COURSE]):
            self.shared.version()  # a dead server must not pass for one without this model
            with contextlib.suppress(LabError):
                return _shared_endpoint(self.shared, _COURSE / model, config)
        return None

    def unload(self, model: str, config: str | None) -> None:
        repository.model_folder(self._repositories, model)
        config = config or ("cpu" if model in _ENGINES else None)  # as `serve` chose
        # What the shared server had needs no unloading, nor a server of our own for that.
        if (self._workspace, self._track.name, config) in _own:
            self.own(config).unload(model)

    def load(
        self, model: str, config: str | None, parameters: dict[str, str] | None = None
    ) -> Endpoint:
        needed = callees.with_called_models(self._repositories, [model], config)
        server = self.own(config)
        for name in reversed(needed):
            folder = repository.model_folder(self._repositories, name)
            weights.fill_in(folder)
            files = {path: path.stat().st_mtime_ns for path in material.files_in(folder)}
            replaced = (parameters or {}) if name == model else {}
            # A model that is only called by this one stays loaded, unless it was changed.
            if (
                name == model
                or not server.is_loaded(name)
                or self._files.get((name, config)) != (files, replaced)
            ):
                prepared = weights.prepare_model(
                    folder, self._track, config, replaced.get("weights")
                )
                if replaced and server.is_loaded(name):
                    server.unload(name)  # or there would be two copies in memory for a moment
                _replace(server, name, prepared | replaced)
                self._files[name, config] = files, replaced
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
        for each in [key for key in _gateways if key[0] == self._workspace]:
            self._stop_gateway(each)
        for key, server in self._mine().items():
            server.stop()
            del _own[key]

    def _stop_gateway(self, key: tuple[Path, str]) -> None:
        if gateway := _gateways.pop(key, None):
            gateway.stop()

    def _mine(self) -> dict[tuple[Path, str, str | None], EmbeddedServer]:
        return {key: server for key, server in _own.items() if key[0] == self._workspace}


def _replace(server: EmbeddedServer, model: str, parameters: dict[str, str]) -> None:
    old_stubs = set(server.stubs(model))
    server.load(model, parameters=parameters)
    # Triton lets the old code finish its requests, which an endless loop never does.
    if old_stubs and set(server.stubs(model)) - old_stubs:
        ending = threading.Timer(UNLOAD_SECONDS, end_if_busy, [old_stubs])
        ending.daemon = True
        ending.start()


def _shared_endpoint(shared: RemoteServer, folder: Path, config: str | None) -> Endpoint:
    variant = variants.variant_name(folder, config)
    name = variant if shared.serves(variant) else folder.name
    expected = repository.read_config(folder, config)
    return shared.endpoint(name, expected, variants.telling_parameters(folder))
