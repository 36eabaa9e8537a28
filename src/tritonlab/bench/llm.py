"""Load for a model with TensorRT-LLM's text inputs, and the results of `./lab bench llm`."""

import json
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import cycle
from pathlib import Path
from typing import Literal

import numpy as np

from tritonlab import LabError
from tritonlab.bench import analyzer
from tritonlab.bench.measurements import MAX_CONCURRENCY, MAX_REQUESTS, TIMEOUT_SECONDS, require
from tritonlab.bench.plots import plot_streams
from tritonlab.bench.results import load_json, save_json
from tritonlab.bench.streams import StreamRun, stream_table
from tritonlab.hardware import describe_hardware
from tritonlab.server import Endpoint

ONE, MANY, STATIC, IN_FLIGHT = "1 stream", "16 streams", "mixed, static", "mixed, in-flight"


def measure_streams(
    model: Endpoint,
    prompts: Sequence[str],
    lengths: Sequence[int],
    *,
    concurrency: int,
    quiet: bool = False,
) -> StreamRun:
    """One streamed request for each of `lengths`, which gets exactly that many tokens."""
    require("concurrency", concurrency, 1, MAX_CONCURRENCY, whole=True)
    require("The number of lengths", len(lengths), concurrency, MAX_REQUESTS)
    if isinstance(prompts, str) or not prompts:
        raise LabError("Give the prompts as a list of one or more texts.")
    requests = [
        # No token has the id -1, so no answer ends early.
        {"text_input": [text], "max_tokens": [int(length)], "stream": [True], "end_id": [-1]}
        for text, length in zip(cycle(prompts), lengths)
    ]
    words = [
        *("-m", model.name, "-i", "grpc", "-u", model.grpc, "--async", "--streaming"),
        *("--input-data", "input.json", "--max-threads", "1"),
        *("--concurrency-range", str(concurrency), "--request-count", str(len(requests))),
    ]
    if not quiet:
        print("$ perf_analyzer", shlex.join(words), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input.json").write_text(json.dumps({"data": requests}), encoding="utf-8")
        (run,) = analyzer.execute(words, TIMEOUT_SECONDS, Path(folder))[1]
    assert isinstance(run, StreamRun)
    return run


@dataclass(repr=False)
class LlmResults:
    title: str
    runs: dict[Literal["1 stream", "16 streams", "mixed, static", "mixed, in-flight"], StreamRun]
    peak_memory_mb: float
    kind: Literal["llm"] = "llm"
    date: str = field(default_factory=lambda: str(date.today()))
    hardware: str = field(default_factory=describe_hardware)

    def __post_init__(self) -> None:
        if len(self.runs) != 4 or not all(
            r.pieces_ms and all(r.pieces_ms) for r in self.runs.values()
        ):
            raise ValueError("there must be four runs, with responses")

    def report(self) -> str:
        runs = {str(name): run for name, run in self.runs.items()}
        speed = {name: run.tokens_per_second for name, run in runs.items()}
        wait = {name: np.percentile(run.first_token_ms, 95) for name, run in runs.items()}
        lines = [
            f"{self.title}\n{self.hardware}, {self.date}\n\n{stream_table(runs).to_string()}\n",
            f"16 streams give {speed[MANY] / speed[ONE]:.1f} times one stream's tokens a second.",
            f"In-flight batching gives {speed[IN_FLIGHT] / speed[STATIC]:.2f} times static's, and "
            f"{wait[IN_FLIGHT] / wait[STATIC]:.2f} of its p95 time to first token.",
            f"Peak memory of Triton and its models: {self.peak_memory_mb:,.0f} MB.",
        ]
        return "\n".join(lines)

    def plot(self, path: str | Path) -> None:
        plot_streams({name: run for name, run in self.runs.items() if "mixed" in name}, path)

    def save(self, path: str | Path) -> None:
        save_json(self, path)

    @staticmethod
    def load(path: str | Path) -> "LlmResults":
        return load_json(LlmResults, path)
