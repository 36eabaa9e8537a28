"""`tritonlab class`. Each command imports its own work, so that --help is quick."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tritonlab import LabError
from tritonlab.cli.options import ConfigName

app = typer.Typer(
    help="Run a workshop on JupyterHub. The class lives in TRITONLAB_CLASS, or in classroom/.",
    no_args_is_help=True,
)
_for_clusters = partial(typer.Option, rich_help_panel="On Kubernetes")


@app.command()
def up(
    roster: Annotated[Path | None, typer.Argument(help="A CSV file of names or emails.")] = None,
    seats: Annotated[
        int, typer.Option(min=0, max=1000, show_default=False, help="At least this many in all.")
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the seats, and change nothing.")
    ] = False,
    name_column: Annotated[
        list[str] | None,
        typer.Option(help="The roster's column of names: a heading or a number. Repeat to join."),
    ] = None,
    email_column: Annotated[str | None, typer.Option(help="Its column of emails.")] = None,
    login_column: Annotated[str | None, typer.Option(help="Its column of logins.")] = None,
    processes: Annotated[
        bool | None,
        typer.Option(
            "--processes/--containers",
            help="Seats as plain processes of your own user, or as containers, the default.",
        ),
    ] = None,
    track: Annotated[str | None, typer.Option(help="Default: gpu; cpu with --processes.")] = None,
    config_name: ConfigName = None,
    cores: Annotated[int | None, typer.Option(min=1, max=256, help="A seat's. Default: 2.")] = None,
    memory: Annotated[
        float | None, typer.Option(min=0.5, max=1024, help="A seat's, in GB. Default: 3.")
    ] = None,
    quick: Annotated[
        bool | None, typer.Option("--quick/--full", help="Smaller samples in lessons, or not.")
    ] = None,
    turn_seconds: Annotated[
        int | None, typer.Option(min=1, max=3600, help="The longest load test. Default: 180.")
    ] = None,
    turn_callers: Annotated[
        int | None, typer.Option(min=1, max=4096, help="A load test's most. Default: 256.")
    ] = None,
    build: Annotated[
        bool, typer.Option("--build", help="Rebuild the images, after the course has changed.")
    ] = False,
    port: Annotated[int | None, typer.Option(min=1024, max=65535, help="Default: 8080.")] = None,
    address: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. Any other needs a certificate.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(help="For TLS, in PEM.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    kubernetes: Annotated[bool, _for_clusters("--kubernetes", help="Seats as pods.")] = False,
    context: Annotated[str | None, _for_clusters(help="The cluster, in your kubeconfig.")] = None,
    namespace: Annotated[str | None, _for_clusters(help="Default: tritonlab-class.")] = None,
    image: Annotated[str | None, _for_clusters(help="The course's image.")] = None,
    triton_image: Annotated[str | None, _for_clusters(help="The shared Triton's image.")] = None,
    replicas: Annotated[
        int | None, _for_clusters(min=1, max=200, help="Of the shared Triton. Default: 2.")
    ] = None,
    idle_minutes: Annotated[
        float | None, _for_clusters(min=0.1, max=10_080, help="Then a seat stops. Default: 120.")
    ] = None,
    values: Annotated[Path | None, _for_clusters(help="A YAML file, for the charts.")] = None,
) -> None:
    """Start the class, or add seats to it. Settings that you leave out stay as they were."""
    from tritonlab.classroom.kubernetes.charts import read_values
    from tritonlab.classroom.opening import get_ready, open_room, plan_room
    from tritonlab.classroom.room import class_folder
    from tritonlab.classroom.roster import Named, read_roster
    from tritonlab.classroom.status import planned_seats, welcome
    from tritonlab.cli.fetch import fetch_everything

    if bool(certificate) != bool(key):
        raise LabError("TLS needs both --certificate and --key.")
    if roster and roster.name.isdecimal() and not roster.exists():
        raise LabError(f"There is no roster {roster}. For that many seats: --seats {roster}")
    if not roster and (name_column or email_column or login_column):
        raise LabError("Columns belong to a roster. Name its file too: `class up roster.csv ...`.")
    named = Named(name_column or (), email_column, login_column)
    tls = (certificate, key) if certificate and key else None
    room = plan_room(
        class_folder(),
        seats,
        read_roster(roster, named, print) if roster else [],
        tls,
        processes=processes,
        track=track,
        config_name=config_name,
        cores=cores,
        memory_gb=memory,
        quick=quick,
        turn_seconds=turn_seconds,
        turn_callers=turn_callers,
        port=port,
        address=address,
        kubernetes=kubernetes or None,
        context=context,
        namespace=namespace,
        image=image,
        triton_image=triton_image,
        replicas=replicas,
        idle_minutes=idle_minutes,
        values=read_values(values) if values else None,
    )
    if dry_run:
        print(f"\n{planned_seats(room)}\n\nNothing was changed. To go ahead, leave out --dry-run.")
        return
    get_ready(room, build, fetch=lambda name: fetch_everything(name, check=False))
    open_room(room, tls)
    print(f"\n{welcome(room)}")


@app.command()
def check() -> None:
    """Check the machines and the weights, and send each model a real request."""
    from tritonlab.classroom import preflight
    from tritonlab.classroom.findings import FAIL
    from tritonlab.classroom.room import load_room

    failures = 0
    for finding in preflight.check(load_room()):
        print(f"{finding.verdict:5} {finding.subject}: {finding.detail}", flush=True)
        failures += finding.verdict == FAIL
    if failures:
        raise LabError(f"{failures} check(s) failed. Each says what to do.")
    print("The class is ready.")


@app.command()
def status() -> None:
    """Show who has passed which exercise."""
    from tritonlab.classroom.room import load_room
    from tritonlab.classroom.status import describe

    print(describe(load_room()))


@app.command()
def export() -> None:
    """Save a zip of each seat's work, and everyone's progress as CSV."""
    from tritonlab.classroom import records
    from tritonlab.classroom.room import load_room

    room = load_room()
    folder = records.export(room, room.seats)
    print(f"Saved progress.csv, and a zip for each used seat, in {folder}")


@app.command()
def reset(
    logins: Annotated[list[str] | None, typer.Argument(help="Logins or emails.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Reset the whole class.")] = False,
) -> None:
    """Export, then give seats a fresh workspace. Their old folders move into the export."""
    from tritonlab.classroom import records
    from tritonlab.classroom.room import load_room

    if bool(logins) == everyone:
        raise LabError("Name the seats to reset, or say --all.")
    room = load_room()
    seats = room.find(logins) if logins else room.seats
    folder = records.reset(room, seats)
    print(f"Reset {len(seats)} seat(s). Their work is in {folder}")
    print(f"Passwords are unchanged. Learners start again at {room.url}")


@app.command()
def remove(logins: Annotated[list[str], typer.Argument(help="Logins or emails.")]) -> None:
    """Export these seats, then take them out of the class. Their folders move into the export."""
    from tritonlab.classroom import records
    from tritonlab.classroom.room import load_room

    room = load_room()
    seats = room.find(logins)
    folder = records.remove(room, seats)
    print(f"Removed {', '.join(seat.login for seat in seats)}. Their work is in {folder}")
    print("Take them out of the roster too, or the next `up` with it gives them new seats.")


@app.command()
def down() -> None:
    """Stop the class. Workspaces, progress and passwords stay for the next `up`."""
    from tritonlab.classroom.opening import close_room
    from tritonlab.classroom.room import class_folder

    print(f"The class is down. Everyone's work is in {close_room(class_folder())}")


@app.command(hidden=True)
def singleuser() -> None:
    """What the hub runs for each learner."""
    from tritonlab.cli.start import open_jupyterlab

    open_jupyterlab(None, [], in_hub=True)
