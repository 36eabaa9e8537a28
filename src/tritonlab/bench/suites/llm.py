"""`./lab bench llm`: what in-flight batching gives the reference runtime, and other engines."""

from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Literal, get_args

import numpy as np

from tritonlab import material, weights
from tritonlab.bench import StreamRun, measure_streams, memory, plot_streams, stream_table
from tritonlab.bench.results import Saved
from tritonlab.bench.rungs import in_turns, verdict
from tritonlab.bench.suites.llm_engines import (
    STREAMS,
    EngineResult,
    compare_engines,
    describe_engines,
)
from tritonlab.hardware import describe_hardware
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.weights.tracks import load_track
from tritonlab_tools.repository import callees
from tritonlab_tools.samples.workload import Workload

FRONT, ENGINE, PROMPT_WORDS = "tensorrt_llm_bls", "tensorrt_llm", 8
Load = Literal["1 stream", "16 streams", "mixed, static", "mixed, in-flight"]
ONE, MANY, STATIC, IN_FLIGHT = get_args(Load)


@dataclass(repr=False)
class LlmResults(Saved):
    title: str
    runs: dict[Load, StreamRun]
    peak_memory_mb: float
    kind: Literal["llm"] = "llm"
    date: str = field(default_factory=lambda: str(date.today()))
    hardware: str = field(default_factory=describe_hardware)
    speeds: dict[Load, list[float]] = field(default_factory=dict)  # tokens a second in each round
    engines: dict[str, EngineResult] = field(default_factory=dict)

    def __post_init__(self) -> None:
        answered = [run for run in self.runs.values() if run.pieces_ms and all(run.pieces_ms)]
        if len(answered) != 4:
            raise ValueError("there must be four runs, with responses")
        rounds = {len(figures) for each in self.engines.values() for figures in vars(each).values()}
        if self.engines and (len(rounds) > 1 or not min(rounds)):
            raise ValueError("every engine must have every figure for each round")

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
        for first, second in [(ONE, MANY), (STATIC, IN_FLIGHT)] if self.speeds else []:
            one, two = self.speeds[first], self.speeds[second]
            lines.append(
                f"In {len(one)} round(s), in turns: {first} {min(one):,.0f}-{max(one):,.0f} tokens "
                f"a second; {second} {min(two):,.0f}-{max(two):,.0f}, {verdict(one, two)}."
            )
        return "\n".join(lines + (describe_engines(self.engines) if self.engines else []))

    def plot(self, path: str | Path) -> None:
        plot_streams({name: run for name, run in self.runs.items() if "mixed" in name}, path)


def run_llm_benchmark(workspace: Path, source: Path | None, *, quick: bool) -> LlmResults:
    texts = Workload.from_file(source or workspace / "data/sentences/eng.txt").texts
    prompts = [" ".join(text.split()[:PROMPT_WORDS]) for text in texts]
    tokens, short, long, groups, rounds = (4, 2, 8, 1, 1) if quick else (64, 8, 128, 10, 3)
    mixed = [*[short] * 15, long] * groups

    models = workspace / material.LLM_REPOSITORY
    needed = callees.with_called_models([models], [FRONT], "cpu")
    for name in needed:
        weights.prepare_model(models / name, load_track("cpu"), "cpu")
    serve = partial(EmbeddedServer, models, models=needed, config_name="cpu", options=[IMPORT_ONCE])
    with serve() as server, serve() as static:
        static.unload(ENGINE)  # or there would be a third copy for a moment
        static.load(ENGINE, parameters={"gpt_model_type": "V1"})
        for each in (server, static):  # warm-up
            measure_streams(each.endpoint(FRONT), prompts, [2] * 16, concurrency=16, quiet=True)
        loads = [
            (ONE, server, [tokens] * 4, 1),
            (MANY, server, [tokens] * 3 * STREAMS, STREAMS),
            (STATIC, static, mixed, STREAMS),
            (IN_FLIGHT, server, mixed, STREAMS),
        ]
        runs: dict[Load, list[StreamRun]] = {name: [] for name in get_args(Load)}
        for number in range(rounds):
            for name, each, lengths, callers in in_turns(loads, number):
                front, quiet = each.endpoint(FRONT), number > 0
                run = measure_streams(front, prompts, lengths, concurrency=callers, quiet=quiet)
                runs[name].append(run)
        peak = max(memory.megabytes(each.pid)[1] for each in (server, static))
        static.stop()
        engines = compare_engines(workspace, server.endpoint(FRONT), prompts, quick=quick)
    speeds = {name: [run.tokens_per_second for run in each] for name, each in runs.items()}
    return LlmResults(
        f"Streaming from the CPU reference runtime{' (quick)' if quick else ''}. "
        f"Mixed: 1 answer in 16 has {long} tokens, and the others {short}.",
        {name: runs[name][each.index(median_low(each))] for name, each in speeds.items()},
        peak,
        speeds=speeds,
        engines=engines,
    )
