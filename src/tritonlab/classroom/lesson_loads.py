"""Run lessons against a shared Triton, and time each turn that they take."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from tritonlab import LabError, material
from tritonlab.classroom.waits import LessonLoad
from tritonlab.server import EmbeddedServer, remote
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.settings import cache_folder, positive_number
from tritonlab.sharing import replica_turns, turns, variants
from tritonlab.weights.tracks import Track
from tritonlab_tools.files import read_json

# The lessons that measure on the shared server, with their minutes in configs/paths.toml.
MINUTES = {"03": 50, "04": 65, "07": 75}


def measure_lessons(track: Track, *, quick: bool) -> dict[str, LessonLoad]:
    numbers = ["03"] if quick else list(MINUTES)
    with tempfile.TemporaryDirectory() as folder, _shared_triton(Path(folder), track) as url:
        return {number: _measure(number, track, quick, url, Path(folder)) for number in numbers}


@contextlib.contextmanager
def _shared_triton(folder: Path, track: Track) -> Iterator[str]:
    if remote.shared_url():
        yield remote.shared_url()
        return
    print("Starting a shared Triton...", flush=True)
    variants.prepare(folder, track, None)
    with EmbeddedServer(
        folder / variants.MODELS,
        models=list(variants.plan(track, None)),
        timeout=positive_number("TRITONLAB_LOAD_TIMEOUT", 600),
        gpu=track.uses_gpu(),
        options=[IMPORT_ONCE],
    ) as server:
        yield server.http


def _measure(number: str, track: Track, quick: bool, url: str, folder: Path) -> LessonLoad:
    command = [sys.executable, "-P", "-m", "tritonlab", "run", number, f"--track={track.name}"]
    where = {remote.MAIN: url, "TRITONLAB_TURNS": str(folder), replica_turns.VARIABLE: ""}
    seen: dict[Path, list[float]] = {}  # when each ticket was first and last in the queue
    with subprocess.Popen(command + ["--quick"] * quick, env=os.environ | where) as lesson:
        try:
            while lesson.poll() is None:
                for ticket in turns.queue(folder):
                    seen.setdefault(ticket, [time.time()] * 2)[1] = time.time()
                time.sleep(0.05)
        finally:
            lesson.terminate()
    if lesson.returncode:
        raise LabError(f"Lesson {number} failed, so it was not timed. The cause is above.")

    executed = read_json(cache_folder() / "runs" / material.lessons()[number].name)
    code = [
        cell["metadata"]["papermill"] for cell in executed["cells"] if cell["cell_type"] == "code"
    ]
    spans = [
        [datetime.fromisoformat(cell[edge]).timestamp() for edge in ("start_time", "end_time")]
        for cell in code
    ]
    cells = [
        [last - first for first, last in seen.values() if start <= first < end]
        for start, end in spans
    ]
    return LessonLoad(MINUTES[number], cells)
