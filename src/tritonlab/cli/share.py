"""`tritonlab share`."""

import contextlib
from pathlib import Path

from tritonlab.cache import cache_folder
from tritonlab.cli import foreground
from tritonlab.course import shared
from tritonlab.course.tracks import load_track
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.settings import positive_number


def share_models(
    folder: Path | None,
    config_name: str | None,
    http_port: int | None,
    track_name: str | None,
    *,
    prepare_only: bool,
) -> None:
    track = load_track(track_name)
    config_name = shared.config_or_none(config_name)
    if prepare_only:
        folder = folder or cache_folder() / "shared"
    else:
        http_port = foreground.choose_port(http_port)
        folder = folder or cache_folder() / f"shared-{http_port}"
    shared.prepare(folder, track, config_name)
    models = list(shared.plan(track, config_name))
    print(f"The instructor's key is in {folder / shared.KEY}", flush=True)
    if prepare_only:
        print(f"{folder / shared.MODELS} holds {', '.join(models)}")
        return

    foreground.stop_on_signals()
    print(f"Loading {', '.join(models)}...", flush=True)
    with (
        contextlib.suppress(KeyboardInterrupt),
        EmbeddedServer(
            folder / shared.MODELS,
            models=models,
            config_name=config_name,
            http_port=http_port,
            timeout=positive_number("TRITONLAB_LOAD_TIMEOUT", 600),
            gpu=track.uses_gpu(),
            options=[*shared.guard_options(folder), IMPORT_ONCE],
        ) as server,
    ):
        foreground.follow(server, models, f"For lessons: export TRITON_URL={server.http}\n")
