import json
import os
import shutil
import subprocess

import pytest
from helpers import ROOT


def resolve(*profiles, env_file=os.devnull, **variables):
    """The compose file as the real Compose reads it, with none of the user's own settings."""
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose comes with the conda environment")
    command = ["docker-compose", f"--env-file={env_file}", *(f"--profile={p}" for p in profiles)]
    done = subprocess.run(
        [*command, "config", "--format=json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **variables},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)
