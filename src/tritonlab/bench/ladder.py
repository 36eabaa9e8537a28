"""Run a scenario: each rung on a fresh server, and all judged by the same rule."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial

from tritonlab.bench import direct, memory, quality
from tritonlab.bench.measurements import highest_rate, measure, sweep
from tritonlab.bench.results import Results
from tritonlab.bench.run import Run
from tritonlab.bench.rungs import RungResult
from tritonlab.bench.scenario import Direct, Rung, Scenario
from tritonlab.server import EmbeddedServer, Endpoint, live
from tritonlab_tools.samples.workload import Workload

SEARCH_CALLERS, SEARCH_HEADROOM = 64, 1.1

# Serves the scenario's model under a config name and with these parameters: on a server that is
# started for it, or at an address.
Serve = Callable[[str | None, dict[str, str]], AbstractContextManager[EmbeddedServer | Endpoint]]
Send = Callable[..., Run]  # a rung's requests, at the level of load that it is given


def run_scenario(scenario: Scenario, workload: Workload, serve: Serve) -> Results:
    sample = workload.sample(min(scenario.quality_sample, len(workload.texts)))
    results = Results(scenario.title, repr(workload), [], scenario.p95_budget_ms, len(sample.texts))
    first_answers: list[str] = []
    for number, rung in enumerate(scenario.rungs, start=1):
        print(f"[{number}/{len(scenario.rungs)}] {rung.name}", flush=True)
        result = RungResult(rung.name, lines_per_request=rung.lines_per_request)
        results.rungs.append(result)
        with serve(rung.config, rung.parameters) as server:
            model = server if isinstance(server, Endpoint) else server.endpoint(scenario.model)
            try:
                if workload.references:
                    answers = _score(model, rung, sample, workload, result)
                    first_answers = first_answers or answers
                    same = sum(a == b for a, b in zip(answers, first_answers, strict=True))
                    result.same_answers = same / len(answers)
                load = _as_documents(workload, rung.lines_per_request)
                send = partial(
                    measure, model, load, requests=rung.requests, distribution=rung.distribution
                )
                result.levels = _try_levels(model, load, scenario.p95_budget_ms, rung, send)
                _repeat_the_best(send, scenario, result)
                if rung.direct:
                    _against_direct(model, workload, rung.direct, scenario.repeats, result)
                for _ in range(rung.soak):
                    assert isinstance(server, EmbeddedServer)
                    best = result.runs[0]
                    send(concurrency=best.concurrency, rate=best.rate, quiet=bool(result.memory_mb))
                    now, result.peak_memory_mb = memory.megabytes(server.pid)
                    result.memory_mb.append(now)
            except quality.RequestsFailed as failure:
                result.runs, result.errors, result.error = [], failure.count, str(failure)
    return results


def _score(
    model: Endpoint, rung: Rung, sample: Workload, whole: Workload, result: RungResult
) -> list[str]:
    callers = max(rung.concurrency, default=16)
    answers = quality.answers(model, sample, concurrency=callers)
    result.sample_bleu = quality.bleu(answers, sample.references)
    if rung.score_all:
        everything = quality.answers(model, whole, concurrency=callers)
        result.whole_bleu = quality.bleu(everything, whole.references)
    return answers


def _as_documents(workload: Workload, lines: int) -> Workload:
    if lines == 1:
        return workload
    return replace(workload, texts=["\n".join(workload.sample(lines).texts)], references=())


def _try_levels(model: Endpoint, load: Workload, budget: int, rung: Rung, send: Send) -> list[Run]:
    if not rung.search:
        return sweep(
            model,
            load,
            requests=rung.requests,
            concurrency=rung.concurrency,
            rate=rung.rate,
            distribution=rung.distribution,
        )
    # Far above the server's top speed, a search's backlog grows until memory runs out.
    top = send(concurrency=SEARCH_CALLERS).throughput
    high = max(rung.search.low, min(rung.search.high, SEARCH_HEADROOM * top))
    search = {**asdict(rung.search), "high": high, "distribution": rung.distribution}
    return highest_rate(model, load, budget_ms=budget, **search).runs


def _repeat_the_best(send: Send, scenario: Scenario, result: RungResult) -> None:
    """The level with the most throughput whose p95 is within the budget, measured afresh."""
    budget = scenario.p95_budget_ms
    within = [run for run in result.levels if run.percentile(95) <= budget]
    gentlest = min(result.levels, key=lambda run: run.percentile(95))
    for level in sorted(within, key=lambda run: -run.throughput) or [gentlest]:
        # The run that won a choice was probably a lucky one, so it does not count.
        result.levels += result.runs  # repeats that broke the budget stay on record
        result.runs = [level] if len(result.levels) == 1 else []
        while len(result.runs) < scenario.repeats:
            result.runs.append(send(concurrency=level.concurrency, rate=level.rate, quiet=True))
        if result.p95_ms <= budget:
            return


def _against_direct(
    model: Endpoint, workload: Workload, how: Direct, repeats: int, result: RungResult
) -> None:
    count = max(len(workload.texts), 2 * how.concurrency)
    prompts = [how.prompt + text for text in workload.sample(count).texts]
    for repeat in range(repeats):  # in turns
        result.direct.append(direct.lines_a_second(live.config(model), prompts))
        run = measure(
            model, workload, requests=count, concurrency=how.concurrency, quiet=repeat > 0
        )
        result.saturated.append(run.throughput)
