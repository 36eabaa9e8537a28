"""`./lab bench llm`: what batching, and in-flight batching, give the CPU reference runtime."""

from pathlib import Path

from tritonlab import material, weights
from tritonlab.bench import memory
from tritonlab.bench.llm import LlmResults, measure_streams
from tritonlab.server import EmbeddedServer
from tritonlab.server.quick_loading import IMPORT_ONCE
from tritonlab.weights.tracks import load_track
from tritonlab_tools.repository import callees
from tritonlab_tools.samples.workload import Workload

FRONT, ENGINE, STREAMS, PROMPT_WORDS = "tensorrt_llm_bls", "tensorrt_llm", 16, 8


def run_llm_benchmark(workspace: Path, source: Path | None, *, quick: bool) -> LlmResults:
    texts = Workload.from_file(source or workspace / "data/sentences/eng.txt").texts
    prompts = [" ".join(text.split()[:PROMPT_WORDS]) for text in texts]
    tokens, short, long, rounds = (4, 2, 8, 1) if quick else (64, 8, 128, 10)
    mixed = [*[short] * 15, long] * rounds

    models = workspace / material.LLM_REPOSITORY
    needed = callees.with_called_models([models], [FRONT], "cpu")
    for name in needed:
        weights.prepare_model(models / name, load_track("cpu"), "cpu")
    with EmbeddedServer(models, models=needed, config_name="cpu", options=[IMPORT_ONCE]) as server:
        front = server.endpoint(FRONT)
        measure_streams(front, prompts, [2] * STREAMS, concurrency=STREAMS, quiet=True)  # warm-up
        one = measure_streams(front, prompts, [tokens] * 4, concurrency=1)
        many = measure_streams(front, prompts, [tokens] * 3 * STREAMS, concurrency=STREAMS)
        in_flight = measure_streams(front, prompts, mixed, concurrency=STREAMS)
        peak = memory.megabytes(server.pid)[1]
        server.unload(ENGINE)  # or there would be two copies for a moment
        server.load(ENGINE, parameters={"gpt_model_type": "V1"})
        static = measure_streams(front, prompts, mixed, concurrency=STREAMS)
        peak = max(peak, memory.megabytes(server.pid)[1])
    return LlmResults(
        f"Streaming from the CPU reference runtime{' (quick)' if quick else ''}. "
        f"Mixed: 1 answer in 16 has {long} tokens, and the others {short}.",
        {
            "1 stream": one,
            "16 streams": many,
            "mixed, static": static,
            "mixed, in-flight": in_flight,
        },
        peak,
    )
