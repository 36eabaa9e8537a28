"""`./lab tune`: search a model's batching settings, confirm the best, and write them down."""

import contextlib
import itertools
import os
import shlex
import time
from datetime import date
from pathlib import Path

from google.protobuf import text_format

from tritonlab import LabError
from tritonlab.bench import memory, windows
from tritonlab.bench.analyzer import OutOfTime
from tritonlab.bench.curves import LEVELS, Curve, Level, Meter
from tritonlab.bench.environments import MODEL_ANALYZER
from tritonlab.bench.input_data import require_input_data, served_config
from tritonlab.bench.measurements import require
from tritonlab.bench.tuning import finals, settings
from tritonlab.bench.tuning.finals import Finalist
from tritonlab.bench.tuning.job import Job
from tritonlab.bench.tuning.search import Plan, search
from tritonlab.bench.tuning.settings import Settings
from tritonlab.hardware import describe_hardware
from tritonlab.server import EmbeddedServer, live
from tritonlab.weights.tracks import Track
from tritonlab_tools import repository
from tritonlab_tools.files import write_file
from tritonlab_tools.repository import callees

FINALISTS = 3
PROBE_SHARE = 0.1  # of the time
MORE_TIME = "Nothing was written. Give it more --minutes."


def tune_model(
    name: str, models: Path, input_data: Path, budget_ms: float, minutes: float, track: Track
) -> None:
    require("--budget-ms", budget_ms, 0.001, 3_600_000)
    require("--minutes", minutes, 0.5, 1440)
    require_input_data(input_data)
    folder = repository.model_folder([models], name)
    if not os.access(folder, os.W_OK):
        raise LabError(f"{folder} is read-only, so the result could not be saved. Tune a copy.")
    analyzer = _find_analyzer(folder)
    job = Job(name, models, input_data, budget_ms, minutes * 60, track)
    job.say(f"Measuring {name} as it is.")
    with job.measuring("present", models) as (server, meter), contextlib.ExitStack() as stack:
        load_seconds = time.monotonic() - job.began
        present = _measure_present(job, server, meter)
        room = memory.copies_that_fit(server.pid)
        plan = _plan(job, server, meter, load_seconds, room)
        curves = search(job, plan, analyzer)
        if not curves:
            print(f"The search ended before it had measured a config. {MORE_TIME}")
            return
        levels = {each: curve.best(budget_ms) for each, curve in curves.items()}
        found = [(each, best) for each, best in levels.items() if best and each != present.settings]
        finalists = [present]
        for each, best in sorted(found, key=lambda pair: -pair[1].throughput)[:FINALISTS][:room]:
            staged = stack.enter_context(job.staged(plan.tuned, each.applied_to(plan.base)))
            _, own = stack.enter_context(job.measuring(str(each), staged))
            own.curve = curves[each]  # which tells it how long its windows must be
            at_the_top = best.callers == plan.levels[-1]
            callers = (
                _with_room_to_spare(job, best, 4 * best.callers) if at_the_top else best.callers
            )
            finalists.append(Finalist(each, own, Level(callers)))
        _conclude(job, plan, finalists, served_config(server.endpoint(plan.tuned)).backend)


def _find_analyzer(folder: Path) -> list[str] | None:
    if repository.read_config(folder).get("platform") == "ensemble":
        print("For an ensemble, Model Analyzer has only its quick search, which tries no delays.")
        return None
    try:
        return MODEL_ANALYZER.command()
    except LabError as failure:
        print(failure)
        return None


def _measure_present(job: Job, server: EmbeddedServer, meter: Meter) -> Finalist:
    try:
        meter.climb(job.budget_ms, until=job.began + job.seconds / 5)
    except OutOfTime:
        raise LabError(f"The time ran out in the first measurements. {MORE_TIME}") from None
    best = meter.curve.best(job.budget_ms) or meter.curve.levels[0]
    present = Settings.of(served_config(server.endpoint(_slowest_step(job, server))))
    job.say(f"{present}, {best.label}: {best.throughput:,.1f}/s, p95 {best.p95_ms:,.1f} ms")
    return Finalist(present, meter, Level(best.callers))


def _slowest_step(job: Job, server: EmbeddedServer) -> str:
    """The model itself, unless it is an ensemble, which has no settings of its own."""
    called = map(server.endpoint, callees.with_called_models([job.models], [job.name], None))
    steps = [model for model in called if served_config(model).platform != "ensemble"]
    if steps[0].name == job.name:
        return job.name
    return max(steps, key=lambda step: live.counters(step).compute_ns).name


def _plan(job: Job, server: EmbeddedServer, meter: Meter, load_seconds: float, room: int) -> Plan:
    if not room:
        raise LabError("There is no memory for a second copy of the model. Close other programs.")
    tuned = _slowest_step(job, server)
    if tuned != job.name:
        job.say(f"Tuning its slowest step, {tuned}, and measuring the whole ensemble.")
    base = settings.written_config(job.models / tuned, served_config(server.endpoint(tuned)))

    levels = _levels_to_search(job, meter.curve)
    fastest = max(level.throughput for level in meter.curve.levels)
    window_ms = windows.window_for(1000 * levels[0] / fastest, job.window_ms)

    point_seconds = windows.seconds_for(window_ms)
    finals_seconds = FINALISTS * load_seconds + finals.ROUNDS * (FINALISTS + 1) * point_seconds
    until = job.deadline - min(finals_seconds + PROBE_SHARE * job.seconds, job.seconds / 2)
    config_seconds = load_seconds + len(levels) * (point_seconds + 1)  # Model Analyzer's pauses
    configs = int((until - time.monotonic()) / config_seconds) - 1  # it measures ours too
    rows = settings.least_rows(job.models, tuned, base), max(levels)
    instances = min(max(len(os.sched_getaffinity(0)), 2), room // FINALISTS)
    grid = settings.make_grid(base, job.budget_ms, rows, instances, configs)
    if grid.delays_us == [None]:
        why = "has sequences" if base.max_batch_size else "has max_batch_size: 0"
        job.say(f"{tuned} {why}, so only its instances are searched.")
    return Plan(tuned, base, grid, levels, window_ms, until)


def _levels_to_search(job: Job, present: Curve) -> list[int]:
    """Round the most callers that the present config can have within the budget."""
    within = [level.callers for level in present.levels if level.p95_ms <= job.budget_ms]
    most = max(within, default=1)
    if len(within) == len(present.levels):
        most = _with_room_to_spare(job, present.levels[-1], 32)
    # A better config can have more.
    factors = (1, 4) if job.seconds < 300 else (0.5, 1, 2, 4)
    return [callers for factor in factors if (callers := int(most * factor))]


def _with_room_to_spare(job: Job, level: Level, limit: int) -> int:
    """Twice the callers at most double the latency. So this many are within the budget too."""
    safe = min(level.callers * 0.9 * job.budget_ms / level.p95_ms, limit)
    return max([level.callers, *(callers for callers in LEVELS if callers <= safe)])


def _conclude(job: Job, plan: Plan, finalists: list[Finalist], backend: str) -> None:
    if len(finalists) == 1:
        print("Nothing was better: no other config met the budget. Nothing was written.")
        return
    finals.measure_finalists(job, finalists, job.deadline - PROBE_SHARE * job.seconds)
    if len(finalists[0].level.points) < 2:
        print(f"The time ran out before two rounds, which a verdict needs. {MORE_TIME}")
        return
    print(f"\n{finals.table(job, finalists)}\n")
    if not (better := finals.better_first(job, finalists)):
        print("Nothing was better than the present config, so nothing was written.")
    elif finals.passes_the_probe(job, better[0], finalists[0], backend):
        _write(job, plan, better[0])
    else:
        raise LabError(
            f"The winner, {better[0].settings}, did not pass the probe, so nothing was written. "
            "Correct the model, and tune it again."
        )


def _write(job: Job, plan: Plan, winner: Finalist) -> None:
    level, configs = winner.level, job.models / plan.tuned / "configs"
    text = (
        f"# Written by `tritonlab tune` on {date.today()}, on {describe_hardware()}.\n"
        f"# There, {level.label} got {level.throughput:,.1f} requests a second, with a p95 of "
        f"{level.p95_ms:,.1f} ms.\n"
    ) + text_format.MessageToString(
        winner.settings.applied_to(plan.base), use_short_repeated_primitives=True
    )
    names = (f"tuned-{number}" if number > 1 else "tuned" for number in itertools.count(1))
    path = next(p for p in (configs / f"{name}.pbtxt" for name in names) if not os.path.lexists(p))
    write_file(path, text.encode())
    if path.stem != "tuned":
        print(f"Your {configs / 'tuned.pbtxt'} stays as it is.")
    print(f"Wrote {path}: {winner.settings}. It met the budget with {level.label}.")
    if (rows := winner.settings.batch_size) < plan.base.max_batch_size:
        print(f"Under it, one request may have only {rows} rows, not {plan.base.max_batch_size}.")
    serve = ["serve", str(job.models), "--model", job.name, "--config-name", path.stem]
    print(f"To serve it: tritonlab {shlex.join(serve)}")
    print(f"In NVIDIA's image: tritonserver --model-config-name={path.stem}")
