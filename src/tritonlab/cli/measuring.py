"""The arguments of `bench` and `tune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tritonlab import LabError
from tritonlab.cli.options import TrackName

INPUT_DATA = "perf_analyzer's JSON, a file with a text on each line, or a folder of files."
BUDGET = "The most that the p95 latency may be."


def _for_models(*names: str, **options: Any) -> Any:
    return typer.Option(*names, rich_help_panel="For a model", **options)


def bench(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="MODEL_OR_SCENARIO",
            help="A model, with --repository or --url. Or a name from configs/bench/, a TOML file, "
            "saved JSON results, `classroom`, `crowd`, `ft-bleu`, `llm`, `stand-in` or `waits`.",
        ),
    ],
    source: Annotated[Path | None, typer.Option(help="Your own texts, one on each line.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Their translations, for BLEU.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only try it out.")] = False,
    seats: Annotated[
        int | None, typer.Option(min=2, max=1000, help="For `classroom`, `crowd` and `waits`.")
    ] = None,
    track: TrackName = None,
    repository: Annotated[Path | None, _for_models(help="Serve it from this repository.")] = None,
    url: Annotated[str | None, _for_models(help="Or call it at this HOST:GRPC_PORT.")] = None,
    input_data: Annotated[Path | None, _for_models(help=INPUT_DATA)] = None,
    budget_ms: Annotated[float | None, _for_models(min=0.001, max=3_600_000, help=BUDGET)] = None,
    config_name: Annotated[
        list[str] | None, _for_models(help="Repeat it to compare. `default` is config.pbtxt.")
    ] = None,
    min_cosine: Annotated[
        float | None, _for_models(min=0, max=1, help="A gate for each sample's output.")
    ] = None,
    min_agreement: Annotated[
        float | None, _for_models(min=0, max=1, help="A gate for the mean top-k agreement.")
    ] = None,
    top_k: Annotated[int, _for_models(min=1, help="The k of --min-agreement.")] = 5,
    output: Annotated[
        str | None, _for_models(help="What the gates compare. Default: the first float output.")
    ] = None,
    as_json: Annotated[bool, _for_models("--json", help="Print JSON, and save nothing.")] = False,
) -> None:
    """Measure with perf_analyzer. Prints a table, and saves a plot and JSON."""
    from tritonlab.bench.suites.own_model import Gates
    from tritonlab.cli import class_benches
    from tritonlab.cli.bench import bench_model, run_benchmark

    gates = Gates(min_cosine, min_agreement, top_k, output)
    if any([repository, url, input_data, budget_ms, config_name, gates != Gates(), as_json]):
        if bool(repository) == bool(url) or not input_data:
            raise LabError("For a model, give --input-data, and one of --repository and --url.")
        if source or reference or seats:
            raise LabError("--source, --reference and --seats are for scenarios. Leave them out.")
        if url and config_name:
            raise LabError("A running Triton has its config already. Leave out --config-name.")
        where = (scenario, repository, url, input_data, config_name or [])
        bench_model(*where, budget_ms, gates, track, quick=quick, as_json=as_json)
    elif scenario.lower() in class_benches.NAMES:
        if source or reference:
            raise LabError(f"`{scenario}` has its own texts. Leave out --source and --reference.")
        class_benches.run_class_bench(scenario.lower(), seats, track, quick=quick)
    elif seats:
        raise LabError("--seats is for `bench classroom`, `crowd` and `waits`. Leave it out.")
    else:
        run_benchmark(scenario, source, reference, track, quick=quick)


def tune(
    model: Annotated[str, typer.Argument(help="A model in the repository.")],
    repository: Annotated[Path, typer.Option(help="The model repository.")],
    input_data: Annotated[Path, typer.Option(help=INPUT_DATA)],
    budget_ms: Annotated[float, typer.Option(min=0.001, max=3_600_000, help=BUDGET)],
    minutes: Annotated[float, typer.Option(min=0.5, max=1440, help="The time to spend.")] = 10,
    track: TrackName = None,
) -> None:
    """Search batch size, queue delay and instances. Writes MODEL/configs/tuned.pbtxt."""
    from tritonlab.bench.tuning import tune_model
    from tritonlab.cli import foreground
    from tritonlab.weights.tracks import load_track

    foreground.stop_on_signals()
    tune_model(model, repository, input_data, budget_ms, minutes, load_track(track))
