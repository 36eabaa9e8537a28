"""`tritonlab-tools`. Each command exits with 1 for a fault, and with 2 after a wrong call.

Each imports its own work, so that --help is quick.
"""

import contextlib
import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tritonlab_tools import __version__
from tritonlab_tools.errors import LabError, program
from tritonlab_tools.findings import printable

app = typer.Typer()  # only the commands, since `tritonlab` mounts them too


@contextlib.contextmanager
def _wrong_calls() -> Iterator[None]:
    try:
        yield
    except LabError as error:
        print(f"{program()}:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)


def _require_tritonclient() -> None:
    # Its generated code refuses a protobuf or grpcio that is older than the one that made it.
    try:
        import tritonclient.grpc  # noqa: F401
    except Exception as error:  # its type differs from one protobuf to the next
        raise LabError(
            f"tritonclient does not run with the packages here: {str(error).partition('. ')[0]}.\n"
            "Run: pip install --upgrade protobuf grpcio\n"
            "Or leave them as they are, and install tritonlab-tools apart from them, with pipx."
        ) from None


@app.command()
def doctor(
    path: Annotated[
        list[Path],
        typer.Argument(help="A model repository or one model; several, if served together."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of findings.")] = False,
) -> None:
    """Check any model repository, with no server. Exits with 1 if it finds an error."""
    with _wrong_calls():
        _require_tritonclient()
        from tritonlab_tools.doctor import examine

        findings = examine(*path)
    errors = sum(finding.level == "error" for finding in findings)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=1))
    else:
        summary = f"{errors} error(s), {len(findings) - errors} warning(s)."
        print(*findings, summary if findings else "Nothing to report.", sep="\n")
    sys.exit(1 if errors else 0)


@app.command()
def explain(log: Annotated[str, typer.Argument(help="A file, or - for standard input.")]) -> None:
    """Give the root cause and the fix for each failure in a Triton log."""
    from tritonlab_tools.explain import explain

    with _wrong_calls():
        explanation = explain(sys.stdin.buffer if log == "-" else log)
    print(explanation)
    sys.exit(1 if explanation.failures else 0)


@app.command()
def probe(
    model: Annotated[str, typer.Argument(help="Its name on the server.")],
    input_data: Annotated[Path, typer.Option(help="perf_analyzer's JSON, lines, or a folder.")],
    url: Annotated[str, typer.Option(help="HOST:GRPC_PORT")] = "localhost:8001",
    tolerance: Annotated[
        float, typer.Option(help="How far two answers may differ, as a share. Default: not at all.")
    ] = 0,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds for each call. Default: from the model's speed.")
    ] = None,
) -> None:
    """Test a live model: batched equals single, no leaks, bad and empty input. Sends bad input."""
    with _wrong_calls():
        _require_tritonclient()
        from tritonlab_tools.probe import probe

        report = probe(model, input_data, url=url, tolerance=tolerance, timeout=timeout)
    print(report)
    sys.exit(0 if report.passed else 1)


def _options(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Check a Triton model repository, explain a Triton log, or test a live model."""
    if version:
        print(f"tritonlab-tools {__version__}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal's encoding lacks
    tools = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
    tools.callback(invoke_without_command=True)(_options)
    tools.add_typer(app)
    tools(prog_name="tritonlab-tools", help_option_names=["-h", "--help"])
