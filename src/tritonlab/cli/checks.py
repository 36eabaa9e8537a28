"""`tritonlab test`."""

import os
import subprocess
import sys

from tritonlab import LabError, material


def run_checks() -> None:
    if not material.IN_CHECKOUT:
        raise LabError("The tests are in a checkout: run ./lab test there. Here, try `run 01`.")
    steps = [
        ["-m", "ruff", "check"],
        ["-m", "ruff", "format", "--check"],
        [".ci/check_types.py"],
        # Side by side, since most tests wait for a server to start or stop.
        [
            "-m",
            "pytest",
            "-m",
            "not (lessons or slow or containers)",
            "-n",
            "3",
            "--dist",
            "loadfile",
        ],
        ["-m", "tritonlab", "run", "01", "--solutions", "--quick"],
    ]
    environment = {"OMP_NUM_THREADS": "1", **os.environ}  # PyTorch crawls on cores that it shares
    for step in steps:
        print("$ python", *step, flush=True)
        if subprocess.run([sys.executable, *step], cwd=material.ROOT, env=environment).returncode:
            raise LabError("That step failed; its report is above.")
    print("All checks passed.")
