"""Options that several commands take."""

from typing import Annotated

import typer

TrackName = Annotated[
    str | None, typer.Option("--track", help="cpu or gpu. Default: TRITONLAB_TRACK, or cpu.")
]
ConfigName = Annotated[str | None, typer.Option(help="Triton's --model-config-name.")]
HttpPort = Annotated[
    int | None, typer.Option(help="gRPC and metrics take the next two. Default: 8000, if free.")
]
