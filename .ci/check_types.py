"""mypy on all the source, models included, in one run.

The command `mypy` cannot do that: it refuses two modules of one name, and every model is `model`.
"""

import sys
from pathlib import Path

from mypy.build import build
from mypy.main import process_options

from tritonlab import material

paths = [
    "src",
    "tools/src",
    "backends/stand_in",
    "backends/onnxruntime",
    "backends/pytorch",
    "notebooks",
    "docs",
    "site",
    "configs",
    "deploy/triton/files/health.py",
    "deploy/test-bench/callers.py",
    "engines/tensorrt_llm/launch.py",
    ".ci",
]
for folder in (*material.REPOSITORIES, "repairs/case-[!5]*"):  # 5's fault is an import
    paths += map(str, sorted(Path().glob(f"{folder}/*/[0-9]*/model.py")))

sources, options = process_options(paths)
for source in sources:
    if source.module == "model":
        source.module = str(source.path).removesuffix(".py").replace("/", "_")
errors = build(sources, options).errors
print("\n".join(errors) or f"The types of {len(sources)} files are in order.")
sys.exit(bool(errors))
