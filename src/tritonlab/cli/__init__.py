"""The `tritonlab` command. Each subcommand imports its own work, so that --help is quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from tritonlab.cli import classroom
from tritonlab.cli.options import ConfigName, HttpPort, TrackName
from tritonlab.errors import LabError

app = typer.Typer(
    help="A lab course on NVIDIA Triton Inference Server. With no command, runs `start`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(classroom.app, name="class")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start(context: typer.Context, track: TrackName = None) -> None:
    """Open JupyterLab on your workspace. Other options, such as --port, go to JupyterLab."""
    from tritonlab.cli.start import open_jupyterlab

    open_jupyterlab(track, context.args)


@app.command()
def test() -> None:
    """Lint, check types, run the tests against the real server, and run lesson 01."""
    from tritonlab.cli.checks import run_checks

    run_checks()


@app.command()
def run(
    lessons: Annotated[list[str], typer.Argument(help="Lesson numbers, or `all`.")],
    solutions: Annotated[bool, typer.Option("--solutions", help="Fill in the answers.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Use smaller samples.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Store outputs in notebooks/.")] = False,
    track: TrackName = None,
) -> None:
    """Execute lessons with papermill, each in a fresh workspace."""
    from tritonlab.cli.run import run_lessons

    run_lessons(lessons, track, solutions=solutions, quick=quick, record=record)


@app.command()
def serve(
    repository: Annotated[
        Path | None, typer.Argument(help="A model repository. Default: your workspace's.")
    ] = None,
    config_name: ConfigName = None,
    model: Annotated[
        list[str] | None, typer.Option(help="Load this model and those it calls. Repeatable.")
    ] = None,
    http_port: HttpPort = None,
    track: TrackName = None,
) -> None:
    """Run Triton in the foreground, on 127.0.0.1, until Ctrl-C."""
    from tritonlab.cli.serve import serve_in_foreground

    serve_in_foreground(repository, model or [], config_name, http_port, track)


@app.command()
def share(
    folder: Annotated[
        Path | None, typer.Argument(help="For the derived models and the key. Default: the cache.")
    ] = None,
    config_name: ConfigName = None,
    http_port: HttpPort = None,
    prepare_only: Annotated[
        bool, typer.Option("--prepare-only", help="Only fill the folder, for another Triton.")
    ] = False,
    track: TrackName = None,
) -> None:
    """Run a Triton for TRITON_URL, with the variants that lessons compare and locked controls."""
    from tritonlab.cli.share import share_models

    share_models(folder, config_name, http_port, track, prepare_only=prepare_only)


@app.command()
def bench(
    scenario: Annotated[
        str,
        typer.Argument(
            help="A name from configs/bench/, a TOML file, saved JSON results, `classroom`, "
            "`ft-bleu` or `llm`."
        ),
    ],
    source: Annotated[Path | None, typer.Option(help="Your own texts, one on each line.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Their translations, for BLEU.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only try the scenario out.")] = False,
    seats: Annotated[
        int | None, typer.Option(min=2, max=200, help="For `classroom`. Default: 30.")
    ] = None,
    track: TrackName = None,
) -> None:
    """Measure with perf_analyzer. Prints a table, and saves a plot and JSON."""
    from tritonlab.cli.bench import run_benchmark, run_rehearsal

    if scenario.lower() == "classroom":
        if source or reference:
            raise LabError("`classroom` has its own texts. Leave out --source and --reference.")
        run_rehearsal(seats or (3 if quick else 30), track)
    elif seats:
        raise LabError("--seats is for `bench classroom`. Leave it out.")
    else:
        run_benchmark(scenario, source, reference, track, quick=quick)


@app.command()
def convert(
    model_id: Annotated[str, typer.Argument(help="A T5 or GPT-2: a Hugging Face id, or a folder.")],
    out: Annotated[Path, typer.Argument(help="The checkpoint goes into OUT/TP-gpu/.")],
    tp: Annotated[int, typer.Option(help="Tensor-parallel size: the GPUs that share a layer.")] = 1,
    dtype: Annotated[str, typer.Option(help="fp32 or fp16.")] = "fp32",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing one.")] = False,
) -> None:
    """Write a FasterTransformer checkpoint."""
    from tritonlab.cli.checkpoints import convert_model

    convert_model(model_id, out, tp, dtype.lower(), force=force)


@app.command()
def validate(
    checkpoint: Annotated[Path, typer.Argument(help="A folder such as OUT/1-gpu.")],
    tp: Annotated[
        int | None, typer.Option(help="The size to serve it at. Default: the folder's name.")
    ] = None,
) -> None:
    """Name each missing key and each bad file of a FasterTransformer checkpoint."""
    from tritonlab.cli.checkpoints import validate_checkpoint

    validate_checkpoint(checkpoint, tp)


@app.command()
def doctor(
    path: Annotated[
        list[Path],
        typer.Argument(help="A model repository or one model; several, if served together."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of findings.")] = False,
) -> None:
    """Check any model repository, with no server. Exits with 1 if it finds an error."""
    from tritonlab.cli.tools import run_doctor

    run_doctor(path, as_json=as_json)


@app.command()
def explain(log: Annotated[str, typer.Argument(help="A file, or - for standard input.")]) -> None:
    """Give the root cause and the fix for each failure in a Triton log."""
    from tritonlab.cli.tools import run_explain

    run_explain(log)


@app.command()
def probe(
    model: Annotated[str, typer.Argument(help="Its name on the server.")],
    input_data: Annotated[Path, typer.Option(help="Sample requests, in perf_analyzer's JSON.")],
    url: Annotated[str, typer.Option(help="HOST:GRPC_PORT")] = "localhost:8001",
    tolerance: Annotated[
        float, typer.Option(help="How far two answers may differ, as a share. Default: not at all.")
    ] = 0,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds for each call. Default: from the model's speed.")
    ] = None,
) -> None:
    """Test a live model: batched equals single, no leaks, bad and empty input. Sends bad input."""
    from tritonlab.cli.tools import run_probe

    run_probe(model, url, input_data, tolerance, timeout)


@app.command()
def fetch(
    check: Annotated[bool, typer.Option("--check", help="Only say what is missing.")] = False,
    track: TrackName = None,
) -> None:
    """Get everything that the lessons need, so that they run with no network."""
    from tritonlab.cli.fetch import fetch_everything

    fetch_everything(track, check=check)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal's encoding lacks
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["start", *arguments]
    try:
        app(arguments, prog_name="tritonlab")
    except LabError as error:
        sys.exit(f"tritonlab: {error}")
