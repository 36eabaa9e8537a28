"""`tritonlab bench`."""

import contextlib
import time
from pathlib import Path

from tritonlab import LabError, weights
from tritonlab.bench.results import Results
from tritonlab.bench.suites.llm import LlmResults, run_llm_benchmark
from tritonlab.bench.suites.scenarios import run_in_workspace
from tritonlab.cli import foreground
from tritonlab.course.workspace import open_workspace
from tritonlab.weights.tracks import load_track, own_track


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
        raise LabError("Some requests failed, so their rungs have no figures. The cause is above.")


def _load(path: str) -> Results | LlmResults:
    with contextlib.suppress(LabError):
        return LlmResults.load(path)
    return Results.load(path)


def _print_and_save(results: Results | LlmResults, workspace: Path, name: str) -> None:
    print(f"\n{results.report()}")
    saved = workspace / "results" / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    results.save(f"{saved}.json")
    results.plot(f"{saved}.png")
    print(f"\nSaved {saved}.json, and a plot beside it.")


def run_rehearsal(seats: int, track_name: str | None) -> None:
    track = load_track(track_name)
    try:
        from tritonlab.classroom.rehearsal import rehearse
    except ImportError:
        raise LabError("A rehearsal needs JupyterHub. Run: pip install '.[classroom]'") from None
    weights.prepare_track(own_track(track))
    foreground.stop_on_signals()  # so that the class is stopped too
    rehearsal = rehearse(seats, track.name)
    print(f"\n{rehearsal.report()}")
    if not rehearsal.passed:
        raise LabError("A request failed, load tests overlapped, or a seat was stuck: see above.")
