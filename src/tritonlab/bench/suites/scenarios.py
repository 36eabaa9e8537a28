"""Run a benchmark scenario on a workspace's models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tritonlab import LabError, weights
from tritonlab.bench.ladder import run_scenario
from tritonlab.bench.results import Results
from tritonlab.bench.scenario import read_scenario
from tritonlab.server import EmbeddedServer, Endpoint
from tritonlab.server.quick_loading import QuickLoadingServer
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository
from tritonlab_tools.repository import callees
from tritonlab_tools.samples.workload import Workload


def run_in_workspace(
    name: str,
    workspace: Path,
    track: Track,
    *,
    quick: bool,
    source: Path | None = None,
    reference: Path | None = None,
    find_shared: Callable[[str, str | None], Endpoint | None] = lambda model, config: None,
) -> Results:
    """On the shared server, if `find_shared` has every rung there; else on servers of its own."""
    scenario = read_scenario(_find(name, workspace))
    scenario = scenario.shrunk() if quick else scenario
    if source is None:
        source = workspace / scenario.source
        reference = workspace / scenario.reference if scenario.reference else None
    workload = Workload.from_file(source, reference, **scenario.inputs)

    models = workspace / "model_repository"
    if not any(rung.parameters or rung.soak or rung.direct for rung in scenario.rungs):
        found = {rung.config: find_shared(scenario.model, rung.config) for rung in scenario.rungs}
        ready = {config: model for config, model in found.items() if model}
        if ready == found:
            return run_scenario(
                scenario, workload, lambda name, _: nullcontext(ready[name]), models
            )

    # Everything that can be refused or downloaded comes before the first measurement.
    folder = repository.model_folder([models], scenario.model)
    overrides = {}
    for config in dict.fromkeys(rung.config for rung in scenario.rungs):
        if config is not None:
            repository.require_config_name([folder], config)
        overrides[config] = {
            model: weights.prepare_model(models / model, track, config)
            for model in callees.with_called_models([models], [scenario.model], config)
        }

    @contextmanager
    def serve(config: str | None, parameters: dict[str, str]) -> Iterator[EmbeddedServer]:
        with QuickLoadingServer(models, config_name=config, gpu=track.uses_gpu()) as server:
            for model, override in reversed(overrides[config].items()):
                own = parameters if model == scenario.model else {}
                server.load(model, parameters={**override, **own})
            yield server

    return run_scenario(scenario, workload, serve, models)


def _find(name: str, workspace: Path) -> Path:
    if "/" in name or name.lower().endswith(".toml"):
        return Path(name)
    known = {path.stem.lower(): path for path in workspace.glob("configs/bench/*.toml")}
    if name.lower() not in known:
        raise LabError(
            f"{repository.not_found('scenario', name, known)} To measure a model, add "
            "--repository or --url, and --input-data."
        )
    return known[name.lower()]
