"""`tritonlab share`."""

import contextlib
from pathlib import Path

from tritonlab.cli import foreground
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.settings import cache_folder, positive_number
from tritonlab.sharing import guard, variants
from tritonlab.weights.tracks import load_track


def share_models(
    folder: Path | None,
    config_name: str | None,
    http_port: int | None,
    track_name: str | None,
    *,
    prepare_only: bool,
) -> None:
    track = load_track(track_name)
    config_name = variants.config_or_none(config_name)
    if prepare_only:
        folder = folder or cache_folder() / "shared"
    else:
        http_port = foreground.choose_port(http_port)
        folder = folder or cache_folder() / f"shared-{http_port}"
    variants.prepare(folder, track, config_name)
    models = list(variants.plan(track, config_name))
    print(f"The instructor's key is in {folder / guard.KEY}", flush=True)
    if prepare_only:
        print(f"{folder / variants.MODELS} holds {', '.join(models)}")
        return

    foreground.stop_on_signals()
    print(f"Loading {', '.join(models)}...", flush=True)
    with (
        contextlib.suppress(KeyboardInterrupt),
        EmbeddedServer(
            folder / variants.MODELS,
            models=models,
            config_name=config_name,
            http_port=http_port,
            timeout=positive_number("TRITONLAB_LOAD_TIMEOUT", 600),
            gpu=track.uses_gpu(),
            options=[*guard.guard_options(folder), IMPORT_ONCE],
        ) as server,
    ):
        foreground.follow(server, models, f"For lessons: export TRITON_URL={server.http}\n")
