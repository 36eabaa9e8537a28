"""`tritonlab test`."""

import subprocess
import sys

from tritonlab.course import material
from tritonlab.errors import LabError


def run_checks() -> None:
    if not material.IN_CHECKOUT:
        raise LabError("The tests are in a checkout: run ./lab test there. Here, try `run 01`.")
    # mypy takes models one at a time, since each is a module named `model`.
    models = [
        str(path.relative_to(material.ROOT))
        for folder in (*material.REPOSITORIES, "repairs/case-[!5]*")  # 5's fault is an import
        for path in sorted(material.ROOT.glob(f"{folder}/*/[0-9]*/model.py"))
    ]
    steps = [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy", "src", "notebooks", "docs", "configs", "engines/tensorrt_llm/launch.py"],
        *(["mypy", "--no-error-summary", model] for model in models),
        # Side by side, since most tests wait for a server to start or stop.
        ["pytest", "-m", "not slow and not containers", "-n", "3", "--dist", "loadfile"],
        ["tritonlab", "run", "01", "--solutions", "--quick"],
    ]
    for step in steps:
        print("$", *step, flush=True)
        if subprocess.run([sys.executable, "-m", *step], cwd=material.ROOT).returncode:
            raise LabError(f"{step[0]} failed; its report is above.")
    print("All checks passed.")
