"""`tritonlab start`."""

import os
import sys
from pathlib import Path

from tritonlab import LabError, material, weights
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.course.start_page import write_start_page
from tritonlab.course.workspace import open_workspace
from tritonlab.server.binaries import put_tritonserver_on_path
from tritonlab.weights.tracks import load_track


def open_jupyterlab(
    track_name: str | None, jupyter_options: list[str], *, in_hub: bool = False
) -> None:
    track = load_track(track_name)
    workspace = open_workspace()
    try:
        weights.prepare_local(track)
    except LabError as error:
        print(f"{error}\nOpening the course anyway; lessons will try again.", file=sys.stderr)

    # First, so that JupyterLab's terminals get a perf_analyzer that finds its libraries.
    programs = [perf_analyzer_path().parent, Path(sys.executable).parent, os.environ["PATH"]]
    settings = [os.environ.get("JUPYTER_CONFIG_PATH"), material.ROOT / "configs" / "jupyter"]
    os.environ.update(
        PATH=":".join(map(str, programs)),
        JUPYTER_CONFIG_PATH=":".join(str(path) for path in settings if path),
        JUPYTER_PREFER_ENV_PATH="1",  # this Python's kernel, not one in the user's home
        TRITONLAB_TRACK=track.name,
        TRITONLAB_WORKSPACE=str(workspace),
    )
    put_tritonserver_on_path()
    if cache := os.environ.get("TRITONLAB_CACHE"):
        os.environ["TRITONLAB_CACHE"] = str(Path(cache).expanduser().absolute())

    options = ["--ServerApp.root_dir=.", *jupyter_options]
    write_start_page(workspace)
    if (workspace / material.START_PAGE).is_file():
        application = "ServerApp" if in_hub else "LabApp"
        options.append(f"--{application}.default_url=/lab/tree/{material.START_PAGE}")
    if os.geteuid() == 0:
        options.append("--allow-root")
    print(f"Your workspace is {workspace}. If no browser opens, use the link below.", flush=True)
    os.chdir(workspace)
    module = "jupyterhub.singleuser" if in_hub else "jupyterlab"
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *options])
