"""The `tritonlab` command. Each subcommand imports its own work, so that --help is quick."""

import io
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from tritonlab import LabError
from tritonlab.cli import classroom, measuring
from tritonlab.cli.options import ConfigName, HttpPort, TrackName
from tritonlab_tools import cli as tools

app = typer.Typer(
    help="A lab course on NVIDIA Triton Inference Server. With no command, runs `start`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(classroom.app, name="class")
app.add_typer(tools.app)


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"tritonlab {metadata.version('tritonlab')}")
        raise typer.Exit


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start(context: typer.Context, track: TrackName = None) -> None:
    """Open JupyterLab on your workspace. Other options, such as --port, go to JupyterLab."""
    from tritonlab.cli.start import open_jupyterlab

    open_jupyterlab(track, context.args)


@app.command()
def progress() -> None:
    """Show which exercises you have passed."""
    from tritonlab.course.progress import describe_progress
    from tritonlab.course.workspace import find_workspace

    print(describe_progress(find_workspace()))


@app.command()
def restore(
    path: Annotated[str, typer.Argument(help="A file or a folder, such as practice/shout.")],
) -> None:
    """Bring back the course's copy of something in your workspace. Yours is kept."""
    from tritonlab.course import restoring
    from tritonlab.course.workspace import find_workspace

    print(restoring.restore(find_workspace(), path))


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
    context: typer.Context,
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
    """Run Triton in the foreground, on 127.0.0.1, until Ctrl-C. Flags after -- go to Triton."""
    from tritonlab.cli.serve import serve_in_foreground

    serve_in_foreground(repository, model or [], config_name, http_port, track, context.obj or ())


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
def openai(
    model: Annotated[
        str, typer.Argument(help="With no --url: tensorrt_llm_bls, ensemble or llama_cpp.")
    ] = "tensorrt_llm_bls",
    url: Annotated[
        str | None, typer.Option(help="A running Triton's gRPC HOST:PORT. Default: start one.")
    ] = None,
    tokenizer: Annotated[
        str | None, typer.Option(help="The model's Hugging Face id, or a folder. For --url.")
    ] = None,
    context: Annotated[
        int | None,
        typer.Option(min=2, help="Most tokens of prompt and answer. Default: the tokenizer's."),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a key in TRITONLAB_OPENAI_KEY.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 9000, if free. 0 takes any.")
    ] = None,
) -> None:
    """Serve OpenAI's API in front of a Triton model, until Ctrl-C."""
    from tritonlab.cli.openai import serve_openai

    serve_openai(model, url, tokenizer, context, host, port)


app.command()(measuring.bench)
app.command()(measuring.tune)


@app.command()
def package(
    repository: Annotated[str, typer.Argument(help="A model repository: a folder, or s3://...")],
    out: Annotated[Path, typer.Argument(help="A new or empty folder, for `docker build`.")],
    model: Annotated[
        list[str] | None, typer.Option(help="Only this model and those it calls. Repeatable.")
    ] = None,
    config_name: ConfigName = None,
    input_data: Annotated[
        Path | None, typer.Option(help=f"For the health check. {measuring.INPUT_DATA}")
    ] = None,
    s3: Annotated[
        str | None, typer.Option("--s3", help="Read the models from this s3://BUCKET/PATH.")
    ] = None,
    track: TrackName = None,
) -> None:
    """Write a Dockerfile, all that it copies, and values for the Helm chart."""
    from tritonlab.cli import foreground
    from tritonlab.cli.package import write_package

    foreground.stop_on_signals()
    write_package(repository, out, model or [], config_name, input_data, s3, track)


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
def fetch(
    check: Annotated[
        bool, typer.Option("--check", help="Only name what is missing or damaged.")
    ] = False,
    track: TrackName = None,
) -> None:
    """Get everything that the lessons need, so that they run with no network."""
    from tritonlab.cli.fetch import fetch_everything

    fetch_everything(track, check=check)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal's encoding lacks
    arguments = sys.argv[1:]
    ours = ("-h", "--help", "--version")
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ours):
        arguments = ["start", *arguments]
    triton_flags = []
    if arguments[0] == "serve" and "--" in arguments:  # typer would take one for the repository
        end = arguments.index("--")
        if "".join(arguments[end + 1 :]).startswith("-"):
            arguments, triton_flags = arguments[:end], arguments[end + 1 :]
    try:
        app(arguments, prog_name="tritonlab", obj=triton_flags)
    except LabError as error:
        sys.exit(f"tritonlab: {error}")
