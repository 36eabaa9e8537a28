"""`tritonlab test`."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tritonlab import LabError, material

OTHER_STAGES = ["lessons", "slow", "containers", "cluster", "site", "extras"]
STEPS = [
    "ruff check",
    "ruff format --check",
    "lint-imports",
    "python .ci/check_types.py",
    # Side by side, since most tests wait for a server to start or stop.
    f"pytest -m 'not ({' or '.join(OTHER_STAGES)})' -n 4 --dist loadfile",
    "tritonlab run 01 --solutions --quick",
]


def run_checks() -> None:
    if not material.IN_CHECKOUT:
        raise LabError("The tests are in a checkout: run ./lab test there. Here, try `run 01`.")
    environment = {"OMP_NUM_THREADS": "1", **os.environ}  # PyTorch crawls on cores that it shares
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    for step in STEPS:
        print("$", step, flush=True)
        if subprocess.run(shlex.split(step), cwd=material.ROOT, env=environment).returncode:
            raise LabError("That step failed; its report is above.")
    print("All checks passed.")
