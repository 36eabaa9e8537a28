"""Run a scenario: every rung is served at once, measured in turns, and judged by the same rule."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tritonlab import material
from tritonlab.bench import direct, memory, quality
from tritonlab.bench.measurements import highest_rate, measure, sweep
from tritonlab.bench.results import Results
from tritonlab.bench.run import Run
from tritonlab.bench.rungs import RungResult, in_turns
from tritonlab.bench.scenario import Rung, Scenario
from tritonlab.server import EmbeddedServer, Endpoint, live
from tritonlab_tools.samples.workload import Workload

SEARCH_CALLERS, SEARCH_HEADROOM = 64, 1.1
COURSE_MODELS = material.ROOT / "model_repository"

# Serves the scenario's model under a config name and with these parameters: on a server that is
# started for it, or at an address.
Serve = Callable[[str | None, dict[str, str]], AbstractContextManager[EmbeddedServer | Endpoint]]


@dataclass
class _Served:
    rung: Rung
    server: EmbeddedServer | Endpoint
    model: Endpoint
    folder: Path
    load: Workload
    result: RungResult
    choices: list[Run] = field(default_factory=list)  # the levels to repeat, the best first

    def send(
        self, concurrency: int | None, rate: float | None = None, quiet: bool = True, count: int = 0
    ) -> Run:
        return measure(
            self.model,
            self.load,
            requests=count or self.rung.requests,
            concurrency=concurrency,
            rate=rate,
            distribution=self.rung.distribution,
            quiet=quiet,
        )

    def without_server(self, changes: dict[str, str], count: int) -> float:
        assert self.rung.direct
        prompts = [self.rung.direct.prompt + text for text in self.load.sample(count).texts]
        return direct.lines_a_second(live.config(self.model), self.folder, changes, prompts)

    def repeat(self) -> None:
        level, how, result = self.choices[0], self.rung.direct, self.result
        count = max(self.rung.requests, len(self.load.texts) if self.rung.send_all else 0)
        result.runs.append(self.send(level.concurrency, level.rate, count=count))
        if how and how.concurrency:
            count = max(len(self.load.texts), 2 * how.concurrency)
            result.saturated.append(self.send(how.concurrency, count=count).throughput)
        if how:
            result.direct.append(self.without_server(result.direct_parameters, count))

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except quality.RequestsFailed as failure:
            self.result.runs, self.result.errors = [], failure.count
            self.result.error = str(failure)


def run_scenario(
    scenario: Scenario, workload: Workload, serve: Serve, models: Path = COURSE_MODELS
) -> Results:
    """`models` is the repository that is served, for the code of a runtime with no server."""
    sample = workload.sample(min(scenario.quality_sample, len(workload.texts)))
    budget, first_answers = scenario.p95_budget_ms, list[str]()
    with ExitStack() as stack:
        rungs = _serve_all(stack, scenario, workload, serve, models / scenario.model)
        for each in rungs if workload.references else []:
            with each.noting_failure():
                answers = _score(each, sample, workload)
                first_answers = first_answers or answers
                same = sum(a == b for a, b in zip(answers, first_answers, strict=True))
                each.result.same_answers = same / len(answers)
        for number, each in enumerate(_working(rungs), start=1):
            print(f"[{number}/{len(rungs)}] {each.rung.name}", flush=True)
            with each.noting_failure():
                each.result.levels = _try_levels(each, budget)
                each.choices = _best_first(each.result.levels, budget)
                each.result.direct_parameters = _best_without_server(each)
        _repeat_in_turns(rungs, scenario)
        for each in _working(rungs):
            with each.noting_failure():
                _soak(each)
    results = [each.result for each in rungs]
    return Results(scenario.title, repr(workload), results, budget, len(sample.texts))


def _serve_all(
    stack: ExitStack, scenario: Scenario, workload: Workload, serve: Serve, folder: Path
) -> list[_Served]:
    servers: dict[object, EmbeddedServer | Endpoint] = {}
    rungs = []
    for rung in scenario.rungs:
        key = (rung.config, *sorted(rung.parameters.items()))
        if key not in servers:
            memory.require_room([s.pid for s in servers.values() if isinstance(s, EmbeddedServer)])
            servers[key] = stack.enter_context(serve(rung.config, rung.parameters))
        server = servers[key]
        model = server if isinstance(server, Endpoint) else server.endpoint(scenario.model)
        result = RungResult(rung.name, lines_per_request=rung.lines_per_request)
        load = _as_documents(workload, rung.lines_per_request)
        rungs.append(_Served(rung, server, model, folder, load, result))
    return rungs


def _working(rungs: list[_Served]) -> list[_Served]:
    return [each for each in rungs if not each.result.errors]


def _score(served: _Served, sample: Workload, whole: Workload) -> list[str]:
    callers = max(served.rung.concurrency, default=16)
    answers = quality.answers(served.model, sample, concurrency=callers)
    served.result.sample_bleu = quality.bleu(answers, sample.references)
    if served.rung.score_all:
        everything = quality.answers(served.model, whole, concurrency=callers)
        served.result.whole_bleu = quality.bleu(everything, whole.references)
    return answers


def _as_documents(workload: Workload, lines: int) -> Workload:
    if lines == 1:
        return workload
    return replace(workload, texts=["\n".join(workload.sample(lines).texts)], references=())


def _try_levels(served: _Served, budget: int) -> list[Run]:
    rung = served.rung
    if not rung.search:
        return sweep(
            served.model,
            served.load,
            requests=rung.requests,
            concurrency=rung.concurrency,
            rate=rung.rate,
            distribution=rung.distribution,
        )
    # Far above the server's top speed, a search's backlog grows until memory runs out.
    top = served.send(SEARCH_CALLERS, quiet=False).throughput
    high = max(rung.search.low, min(rung.search.high, SEARCH_HEADROOM * top))
    search = {**asdict(rung.search), "high": high, "distribution": rung.distribution}
    return highest_rate(served.model, served.load, budget_ms=budget, **search).runs


def _best_first(levels: list[Run], budget: int) -> list[Run]:
    within = [run for run in levels if run.percentile(95) <= budget]
    gentlest = min(levels, key=lambda run: run.percentile(95))
    return sorted(within, key=lambda run: -run.throughput) or [gentlest]


def _repeat_in_turns(rungs: list[_Served], scenario: Scenario) -> None:
    """Measure each rung's best level afresh: the run that won a choice was probably lucky."""
    # With no choice to make, trying the levels was the first round.
    if all(
        len(each.result.levels) == 1 and not (each.rung.send_all or each.rung.direct)
        for each in _working(rungs)
    ):
        for each in _working(rungs):
            each.result.runs = list(each.result.levels)
    while working := _working(rungs):
        for number in range(len(working[0].result.runs), scenario.repeats):
            print(f"Round {number + 1} of {scenario.repeats}, in turns", flush=True)
            for each in in_turns(_working(rungs), number):
                with each.noting_failure():
                    each.repeat()
        budget = scenario.p95_budget_ms
        over = [e for e in _working(rungs) if e.result.p95_ms > budget and len(e.choices) > 1]
        if not over:
            return
        for each in over:
            each.choices.pop(0)
        for each in _working(rungs):  # all of them, or they would not share their minutes
            each.result.levels, each.result.runs = each.result.levels + each.result.runs, []
            each.result.direct, each.result.saturated = [], []


def _best_without_server(served: _Served) -> dict[str, str]:
    tried = served.rung.direct.best_of if served.rung.direct else ()
    count = served.rung.requests
    return max(tried, key=lambda changes: served.without_server(changes, count), default={})


def _soak(served: _Served) -> None:
    result = served.result
    for _ in range(served.rung.soak):
        assert isinstance(served.server, EmbeddedServer)
        served.send(result.runs[0].concurrency, result.runs[0].rate, bool(result.memory_mb))
        now, result.peak_memory_mb = memory.megabytes(served.server.pid)
        result.memory_mb.append(now)
