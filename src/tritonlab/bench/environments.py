"""Model Analyzer's and genai-perf's own packages, which clash with the course's."""

import hashlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tritonlab.server.binaries import PYTHON_VERSION
from tritonlab.weights.cache import make_once
from tritonlab.weights.recipes import run_apart


@dataclass(frozen=True)
class Tool:
    title: str
    pins: Path
    module: str  # the one with its `main`
    megabytes: int

    @property
    def folder_name(self) -> str:
        checksum = hashlib.sha256(self.pins.read_bytes()).hexdigest()[:8]
        return f"{self.pins.stem}-{PYTHON_VERSION}-{checksum}"

    def command(self) -> list[str]:
        """What its own command would run. A folder of packages, unlike a venv, can be moved."""
        return self._python(make_once(self.folder_name, self._install))

    def _install(self, folder: Path) -> None:
        doing = f"Installing {self.title}"
        print(f"{doing} (about {self.megabytes} MB), once...", file=sys.stderr)
        options = ["--no-deps", "--no-compile", "--retries=1", f"--requirement={self.pins}"]
        run_apart(doing, "pip", "install", f"--target={folder}", *options)
        # Compiles what it imports, and no more. Otherwise its first run would start late.
        subprocess.run([*self._python(folder), "--help"], capture_output=True, check=False)

    def _python(self, packages: Path) -> list[str]:
        start = (
            "import site, sys; site.addsitedir(sys.argv.pop(1)); "
            f"from {self.module} import main; sys.exit(main())"
        )
        return [sys.executable, "-I", "-S", "-c", start, str(packages)]  # -I -S hide our packages


_HERE = Path(__file__).parent
MODEL_ANALYZER = Tool(
    "Model Analyzer", _HERE / "tuning/model-analyzer.txt", "model_analyzer.entrypoint", 500
)
GENAI_PERF = Tool("genai-perf", _HERE / "genai-perf.txt", "genai_perf.main", 700)
