"""`tritonlab bench`."""

import time
from pathlib import Path

from tritonlab.bench.results import Results
from tritonlab.cli import foreground
from tritonlab.course import weights
from tritonlab.course.benchmarks import run_in_workspace
from tritonlab.course.tracks import load_track, own_track
from tritonlab.course.workspace import open_workspace
from tritonlab.errors import LabError


def run_benchmark(
    scenario: str, source: Path | None, reference: Path | None, track: str | None, *, quick: bool
) -> None:
    if scenario.lower().endswith(".json"):
        print(Results.load(scenario).report())
        return
    if reference and not source:
        raise LabError("--reference holds the translations of --source. Give both.")
    workspace = open_workspace()
    if scenario.lower() == "ft-bleu":
        from tritonlab.course.ft_benchmark import score_checkpoints

        print(f"\n{score_checkpoints(workspace, source, reference, quick=quick).to_string()}")
        return
    results = run_in_workspace(
        scenario, workspace, load_track(track), quick=quick, source=source, reference=reference
    )
    print(f"\n{results.report()}")
    saved = workspace / "results" / f"{Path(scenario).stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    results.save(f"{saved}.json")
    results.plot(f"{saved}.png")
    print(f"\nSaved {saved}.json, and a plot beside it.")
    if any(rung.errors for rung in results.rungs):
        raise LabError("Some requests failed, so their rungs have no figures. The cause is above.")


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
