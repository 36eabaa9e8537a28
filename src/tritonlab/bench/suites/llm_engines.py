"""The second half of `./lab bench llm`: the same streams from each engine, in turns."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from tritonlab import material
from tritonlab.bench.measurements import measure_openai_streams, measure_streams
from tritonlab.bench.run import as_table
from tritonlab.bench.rungs import in_turns
from tritonlab.bench.streams import StreamRun
from tritonlab.bench.suites import llama_server
from tritonlab.bench.suites.own_model import serving
from tritonlab.gateway.process import Gateway
from tritonlab.server import Endpoint, live
from tritonlab.server.remote import TRTLLM, VLLM, RemoteServer, shared_url
from tritonlab.weights.tracks import load_track
from tritonlab_tools import repository

STREAMS = 16
REFERENCE, LLAMA_CPP, CEILING = "reference runtime", "llama.cpp in Triton", "llama-server"
BEHIND_GATEWAY = ", through ./lab openai"
ELSEWHERE = {TRTLLM: "tensorrt_llm_bls", VLLM: "vllm_model"}


@dataclass
class EngineResult:
    """One figure of each kind for each round."""

    speeds: list[float] = field(default_factory=list)  # tokens a second
    first_token_p95_ms: list[float] = field(default_factory=list)
    between_tokens_ms: list[float] = field(default_factory=list)

    def add(self, run: StreamRun, tokens: int) -> None:
        """By the tokens asked for, since over HTTP one read can bring several."""
        self.speeds.append(run.throughput * tokens)
        self.first_token_p95_ms.append(float(np.percentile(run.first_token_ms, 95)))
        gaps = [(times[-1] - times[0]) / (tokens - 1) for times in run.pieces_ms]
        self.between_tokens_ms.append(median(gaps))


def compare_engines(
    workspace: Path, reference: Endpoint, prompts: Sequence[str], *, quick: bool
) -> dict[str, EngineResult]:
    tokens, requests, rounds = (4, STREAMS, 1) if quick else (32, 2 * STREAMS, 7)
    with ExitStack() as stack:
        loads = _start(stack, workspace, reference)
        results = {name: EngineResult() for name in loads}
        for load in loads.values():  # warm-up
            load(prompts, [2] * STREAMS, concurrency=STREAMS, quiet=True)
        for number in range(rounds):
            for name, load in in_turns(list(loads.items()), number):
                run = load(prompts, [tokens] * requests, concurrency=STREAMS, quiet=number > 0)
                results[name].add(run, tokens)
    return results


def describe_engines(results: dict[str, EngineResult]) -> list[str]:
    rows = [
        {
            "tokens/s": median(each.speeds),
            "spread": f"{min(each.speeds):,.0f}-{max(each.speeds):,.0f}",
            "first token p95 ms": median(each.first_token_p95_ms),
            "between tokens ms": median(each.between_tokens_ms),
        }
        for each in results.values()
    ]
    lines = [f"\nThe engines at {STREAMS} streams\n{as_table(rows, list(results)).to_string()}\n"]
    pairs = [(LLAMA_CPP, REFERENCE), (LLAMA_CPP, CEILING)]
    pairs += [(name + BEHIND_GATEWAY, name) for name in (REFERENCE, LLAMA_CPP)]
    for name, base in pairs:
        if name in results and base in results:
            shares = np.divide(results[name].speeds, results[base].speeds)
            lines.append(
                f"{name}: {np.median(shares):.0%} of {base} "
                f"({min(shares):.0%}-{max(shares):.0%} by round)."
            )
    if LLAMA_CPP not in results:
        lines.append("llama.cpp was skipped: it is not installed. ./lab installs it.")
    return lines


def _start(
    stack: ExitStack, workspace: Path, reference: Endpoint
) -> dict[str, Callable[..., StreamRun]]:
    loads: dict[str, Callable[..., StreamRun]] = {}

    def add(name: str, model: Endpoint) -> None:
        url = stack.enter_context(Gateway(model)).url
        loads[name] = partial(measure_streams, model)
        loads[name + BEHIND_GATEWAY] = partial(measure_openai_streams, url, model.name)

    add(REFERENCE, reference)
    if llama_server.PROGRAM.exists():
        models = workspace / material.LLAMA_CPP_REPOSITORY
        server = stack.enter_context(serving(models, "llama_cpp", None, load_track("cpu")))
        add(LLAMA_CPP, server.endpoint("llama_cpp"))
        parameters = repository.parameters(live.config(server.endpoint("llama_cpp")))
        url = stack.enter_context(llama_server.llama_server(parameters))
        loads[CEILING] = partial(measure_openai_streams, url, "llama_cpp")
    for variable, name in ELSEWHERE.items():
        if url := shared_url(variable):
            model = RemoteServer(url, variable).endpoint(name)
            loads[f"{name} at {variable}"] = partial(measure_streams, model)
    return loads
