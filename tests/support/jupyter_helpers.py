import contextlib
import os
import secrets
import subprocess

import requests
from helpers import eventually

from tritonlab.server import network
from tritonlab_tools.client.addresses import bypass_proxy


@contextlib.contextmanager
def jupyterlab(command, workspace):
    """Runs a command that starts the course, and yields JupyterLab's URL and token."""
    port, token = network.free_http_port(), secrets.token_hex()
    url = f"http://127.0.0.1:{port}"
    state = workspace.parent / "jupyter"  # so that the user's own settings and tabs are untouched
    environment = {
        **os.environ,
        "TRITONLAB_WORKSPACE": str(workspace),
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(state / "config"),
        "JUPYTER_DATA_DIR": str(state / "data"),
    }

    def answers():
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{url}/api").ok

    bypass_proxy(network.LOOPBACK)
    arguments = [*command, "--no-browser", f"--port={port}"]
    with subprocess.Popen(arguments, env=environment, cwd=workspace.parent) as process:
        try:
            assert eventually(lambda: process.poll() is not None or answers(), seconds=600)
            assert process.poll() is None
            yield url, token
        finally:
            process.terminate()
