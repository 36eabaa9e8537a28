"""Make the wheel's perf_analyzer runnable."""

import hashlib
import os
import shlex
import sysconfig
from pathlib import Path

from tritonlab.server.binaries import in_wheel
from tritonlab.weights.cache import make_once


def perf_analyzer_path() -> Path:
    """A launcher for the real perf_analyzer, which lacks two libraries that Triton's wheel has."""
    program = Path(sysconfig.get_path("scripts"), "perf_analyzer")

    def make(folder: Path) -> None:
        libraries = in_wheel("nvidia_pytriton.libs")
        (folder / "libb64.so.0d").symlink_to(next(libraries.glob("libb64-*")))
        (folder / "libcudart.so.12").symlink_to(next(libraries.glob("libcudart-*")))
        launcher = folder / "perf_analyzer"
        launcher.write_text(
            "#!/bin/sh\n"
            'export LD_LIBRARY_PATH="$(dirname "$0")${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
            f'exec {shlex.quote(str(program))} "$@"\n',
            encoding="utf-8",
        )
        launcher.chmod(0o755)

    environment = hashlib.sha256(os.fsencode(program)).hexdigest()[:12]
    return make_once(f"perf-analyzer-{environment}", make) / "perf_analyzer"
