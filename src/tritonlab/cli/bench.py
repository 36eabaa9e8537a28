"""`tritonlab bench`."""

import contextlib
import json
import re
import sys
import time
from pathlib import Path

from tritonlab import LabError
from tritonlab.bench.any_model import Curves, measure_curves
from tritonlab.bench.input_data import require_input_data
from tritonlab.bench.results import Results
from tritonlab.bench.suites.llm import LlmResults, run_llm_benchmark
from tritonlab.bench.suites.own_model import Gates, serving
from tritonlab.bench.suites.scenarios import run_in_workspace
from tritonlab.cli import foreground
from tritonlab.course.workspace import find_workspace, open_workspace
from tritonlab.server import Endpoint
from tritonlab.sharing.variants import config_or_none
from tritonlab.weights.tracks import Track, load_track
from tritonlab_tools.client.addresses import bypass_proxy, parse_address
from tritonlab_tools.repository import callees, require_config_name


def run_benchmark(
    scenario: str, source: Path | None, reference: Path | None, track: str | None, *, quick: bool
) -> None:
    if scenario.lower().endswith(".json"):
        print(_load(scenario).report())
        return
    if reference and not source:
        raise LabError("--reference holds the translations of --source. Give both.")
    workspace = open_workspace()
    if scenario.lower() == "ft-bleu":
        from tritonlab.bench.suites.ft_bleu import score_checkpoints

        print(f"\n{score_checkpoints(workspace, source, reference, quick=quick).to_string()}")
        return
    if scenario.lower() == "stand-in":
        if source:
            raise LabError("`stand-in` has its own input. Leave out --source and --reference.")
        from tritonlab.bench.suites.stand_in import measure_stand_in

        print(measure_stand_in(workspace, quick=quick).to_string())
        return
    if scenario.lower() == "llm":
        if reference:
            raise LabError("`llm` scores no translations. Leave out --reference.")
        _print_and_save(run_llm_benchmark(workspace, source, quick=quick), workspace, "llm")
        return
    results = run_in_workspace(
        scenario, workspace, load_track(track), quick=quick, source=source, reference=reference
    )
    _print_and_save(results, workspace, Path(scenario).stem)
    if any(rung.errors for rung in results.rungs):
        raise LabError("Some requests failed, so their rows have no figures. The cause is above.")


def bench_model(
    name: str,
    models: Path | None,
    url: str | None,
    input_data: Path,
    config_names: list[str],
    budget_ms: float | None,
    gates: Gates,
    track: str | None,
    *,
    quick: bool,
    as_json: bool,
) -> None:
    if gates.wanted and len(set(config_names)) < 2:
        raise LabError(
            "A gate compares configs. Give two: --config-name default --config-name NAME"
        )
    require_input_data(input_data)
    foreground.stop_on_signals()
    with contextlib.ExitStack() as stack:
        # Standard output is for the result alone.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        if models is None:
            host, port = parse_address("--url", url or "")
            bypass_proxy(host.strip("[]"))
            served = {name: Endpoint(name, "", f"{host}:{port}")}
        else:
            served = _serve_each(stack, models, name, config_names, load_track(track))
        judged = gates.judge(served, input_data) if gates.wanted else {}
        curves = measure_curves(served, input_data, budget_ms=budget_ms, rounds=1 if quick else 3)
    curves.notes += judged
    if as_json:
        print(json.dumps(curves.as_json(), indent=1))
    else:
        _print_and_save(curves, find_workspace(), re.sub(r"[^\w.-]", "-", name))
    if not all(judged.values()):
        raise LabError("A config failed its quality gate. Keep the first, or allow more.")
    if not any(curve.best(budget_ms) for curve in curves.curves):
        raise LabError("No level met the budget. Allow more time, or make the model faster.")


def _serve_each(
    stack: contextlib.ExitStack, models: Path, name: str, config_names: list[str], track: Track
) -> dict[str, Endpoint]:
    chosen = {each: config_or_none(each) for each in config_names} or {name: None}
    for config in filter(None, chosen.values()):
        needed = callees.with_called_models([models], [name], config)
        require_config_name([models / each for each in needed], config)
    print(f"Loading {name}...")
    return {
        label: stack.enter_context(serving(models, name, config, track)).endpoint(name)
        for label, config in chosen.items()
    }


def _load(path: str) -> Results | LlmResults | Curves:
    with contextlib.suppress(LabError):
        return LlmResults.load(path)
    with contextlib.suppress(LabError):
        return Curves.load(path)
    return Results.load(path)


def _print_and_save(results: Results | LlmResults | Curves, workspace: Path, name: str) -> None:
    print(f"\n{results.report()}")
    saved = workspace / "results" / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    results.save(f"{saved}.json")
    results.plot(f"{saved}.png")
    print(f"\nSaved {saved}.json, and a plot beside it.")
