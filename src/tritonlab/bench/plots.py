"""Pictures of measurements."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from tritonlab import LabError
from tritonlab.bench.curves import Curve
from tritonlab.bench.run import Run, labelled
from tritonlab.bench.rungs import RungResult
from tritonlab.bench.streams import StreamRun
from tritonlab.bench.traces import Trace

BLUE, GREY, RED = "#2f6fc4", "#c3cad2", "#c5364a"
# Told apart with any kind of colour vision.
COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]


def plot_latencies(runs: Mapping[str, Run]) -> None:
    """One row for each run, one dot for each request, with its p50 and p95, on a log axis."""
    (axes,) = _panels(1.0 + 1.1 * len(runs))
    for row, run in enumerate(runs.values()):
        spread = np.random.default_rng(0).uniform(-0.15, 0.15, len(run.latencies_ms))
        axes.scatter(run.latencies_ms, row + spread, s=14, alpha=0.55, linewidths=0)
        # One label above the row and one below, because the two marks can be close.
        for percent, colour, offset in [(50, "black", -0.33), (95, RED, 0.35)]:
            ms = run.percentile(percent)
            axes.vlines(ms, row - 0.22, row + 0.22, color=colour)
            text = f"p{percent} {float(f'{ms:.3g}'):,g} ms"
            axes.text(ms, row + offset, text, color=colour, ha="center", va="center")
    labels = [f"{name}\n{run.throughput:,.1f} requests/s" for name, run in runs.items()]
    axes.set_yticks(range(len(runs)), labels)
    axes.set(xscale="log", ylim=(len(runs) - 0.5, -0.55))
    axes.set_xlabel("Latency of each request, in milliseconds (logarithmic scale)")
    axes.margins(x=0.1)
    _plain_log_ticks(axes.xaxis)
    axes.grid(axis="x", alpha=0.3)
    _finish()


def plot_curves(sweeps: Mapping[str, Sequence[Run]], budget_ms: float | None = None) -> None:
    """p95 latency against throughput: one line for each sweep, one point for each level."""
    (axes,) = _panels(3.6)
    for name, runs in sweeps.items():
        runs = sorted(runs, key=lambda run: run.rate or run.concurrency or 0)
        _draw_curve(axes, name, [(run.label, run.throughput, run.percentile(95)) for run in runs])
    latencies = [run.percentile(95) for runs in sweeps.values() for run in runs]
    _finish_curves(axes, latencies, budget_ms)


def plot_levels(curves: Sequence[Curve], budget_ms: float | None, path: str | Path | None) -> None:
    """The same, through the medians of several rounds, with a line for each level's spread."""
    (axes,) = _panels(3.6)
    for curve in curves:
        medians = [(level.label, level.throughput, level.p95_ms) for level in curve.levels]
        colour = _draw_curve(axes, curve.name, medians)
        for level in curve.levels:
            axes.hlines(level.p95_ms, min(level.speeds), max(level.speeds), colour, alpha=0.4)
    latencies = [level.p95_ms for curve in curves for level in curve.levels]
    _finish_curves(axes, latencies, budget_ms, path)


def _draw_curve(axes: Any, name: str, points: list[tuple[str, float, float]]) -> str:
    (line,) = axes.plot([p[1] for p in points], [p[2] for p in points], marker="o", label=name)
    for label, *point in points:
        axes.annotate(label, point, (7, -9), textcoords="offset points", size=9, in_layout=False)
    return str(line.get_color())


def _finish_curves(
    axes: Any, latencies: list[float], budget_ms: float | None, path: str | Path | None = None
) -> None:
    if budget_ms:
        axes.axhline(budget_ms, color=RED, linestyle="--", label=f"SLO: {budget_ms:,g} ms")
    axes.set(xlabel="Throughput, in requests a second", ylabel="p95 latency, in milliseconds")
    axes.set_xlim(0, axes.get_xlim()[1] * 1.15)
    if latencies and max(latencies) > 30 * min(latencies):  # or one point would flatten the rest
        axes.set(yscale="log", ylabel="p95 latency, in ms (logarithmic scale)")
        axes.set_ylim(min(latencies) / 2, max(*latencies, budget_ms or 0) * 2)
        _plain_log_ticks(axes.yaxis)
    else:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.05)
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)
    _spread_labels(axes)
    _finish(path)


def _spread_labels(axes: Any) -> None:
    """Move each point's label to the first place that covers no other label, and fewest lines."""
    _without_maths(axes.figure)
    axes.figure.draw_without_rendering()
    lines = [line.get_transform().transform_path(line.get_path()) for line in axes.lines]
    places = [(side, y) for y in (-11, 4, -22, 15) for side in (1, -1)]
    taken: list[Any] = []

    def move(label: Any, side: int, y: int) -> Any:
        label.set(position=(7 * side, y), ha="left" if side > 0 else "right")
        return label.get_window_extent().padded(1)

    def cost(box: Any) -> int:
        inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
        crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
        return int(10 * (box.count_overlaps(taken) + (not inside)) + crossed)

    for label in axes.texts:
        costs = [cost(move(label, *place)) for place in places]
        taken.append(move(label, *places[costs.index(min(costs))]))


def plot_time_spent(runs: Mapping[str, Run] | Iterable[Run]) -> None:
    """Where the mean request's time went, and how many rows its batch had."""
    pairs = labelled(runs)
    if any(run.queue_ms is None for _, run in pairs):
        raise LabError("These runs lack the server's counters. Use measure() or sweep().")
    (axes,) = _panels(1.4 + 0.42 * len(pairs))
    queue, compute, total = np.array([(r.queue_ms, r.compute_ms, r.mean_ms) for _, r in pairs]).T
    rows, rest = range(len(pairs)), np.maximum(total - queue - compute, 0)
    axes.barh(rows, queue, color=GREY, label="in the queue")
    axes.barh(rows, compute, left=queue, color=BLUE, label="in the model")
    ends = axes.barh(rows, rest, left=queue + compute, color=COLOURS[1], label="elsewhere")
    axes.bar_label(ends, [f"mean batch {run.mean_batch:.1f}" for _, run in pairs], padding=4)
    axes.set_yticks(rows, [label for label, _ in pairs])
    axes.set(xlabel="Mean time for a request, in milliseconds", xlim=(0, total.max() * 1.25))
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    _finish()


def plot_requests(runs: Mapping[str, Run]) -> None:
    """Each request's latency against the time at which it was sent."""
    (axes,) = _panels(3.4)
    for name, run in runs.items():
        axes.plot(run.sent_s, run.latencies_ms, marker="o", markersize=3, linewidth=0.6, label=name)
    axes.set(xlabel="When the request was sent, in seconds", ylabel="Its latency, in milliseconds")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    axes.figure.legend(loc="outside upper center", ncols=3, frameon=False)
    _finish()


def plot_timeline(timelines: Mapping[str, Sequence[Trace]]) -> None:
    """One row for each request: grey while it queued, then the colour of its execution."""
    if not all(timelines.values()):
        raise LabError("There are no traces to plot. Switch tracing on, then send the requests.")
    height = sum(0.6 + min(0.17 * len(traces), 4) for traces in timelines.values())
    panels = _panels(0.5 + height, len(timelines))
    for axes, (title, traces) in zip(panels, timelines.items(), strict=True):
        for row, trace in enumerate(traces, start=1):
            colour = COLOURS[(trace.execution - 1) % len(COLOURS)]
            axes.barh(row, trace.started_ms - trace.arrived_ms, left=trace.arrived_ms, color=GREY)
            axes.barh(row, trace.ended_ms - trace.started_ms, left=trace.started_ms, color=colour)
        executions = max(trace.execution for trace in traces)
        summary = f"{_count(len(traces), 'request')} in {_count(executions, 'execution')}"
        axes.set_title(f"{title}: {summary}", loc="left")
        axes.set(ylabel="Request", ylim=(len(traces) + 0.7, 0.3), yticks=[1, len(traces)])
    panels[-1].set_xlabel(
        "Milliseconds. Grey is time in the queue; a block of one colour is an execution."
    )
    _finish()


def plot_callers(runs: Mapping[str, Run]) -> None:
    """One row for each client, with a bar for each request, from its sending to its answer."""
    panels = _panels(0.5 + 1.9 * len(runs), len(runs))
    for axes, (title, run) in zip(panels, runs.items(), strict=True):
        answered: list[float] = []  # when each caller got its latest answer
        for sent, seconds in zip(run.sent_s, np.array(run.latencies_ms) / 1000, strict=True):
            if len(answered) < (run.concurrency or 1) or min(answered) > sent:
                answered.append(-1)
            caller = answered.index(min(answered))
            answered[caller] = sent + seconds
            axes.barh(caller + 1, seconds, left=sent, color=BLUE, edgecolor="white")
        axes.set_title(f"{title}: p95 {run.percentile(95):,.0f} ms", loc="left")
        axes.set(ylabel="Client", ylim=(len(answered) + 0.7, 0.3), yticks=[1, len(answered)])
    panels[-1].set_xlabel("Seconds. A bar is one request, from its sending to its answer.")
    _finish()


def plot_streams(runs: Mapping[str, StreamRun], path: str | Path | None = None) -> None:
    """One row for each request: grey until its first token, then a mark for each token."""
    panels = _panels(0.5 + 2.6 * len(runs), len(runs))
    for axes, (title, run) in zip(panels, runs.items(), strict=True):
        sent, rows = np.array(run.sent_s), range(1, len(run.sent_s) + 1)
        arrivals = [s + np.array(ms) / 1000 for s, ms in zip(sent, run.pieces_ms, strict=True)]
        axes.barh(rows, np.array(run.first_token_ms) / 1000, left=sent, color=GREY)
        axes.eventplot(arrivals, lineoffsets=rows, linelengths=0.8, linewidths=1.3, color=BLUE)
        axes.set_title(f"{title}: {run.tokens_per_second:,.0f} tokens a second", loc="left")
        axes.set(ylabel="Request", ylim=(len(rows) + 0.7, 0.3), yticks=[1, len(rows)])
    panels[-1].set_xlabel("Seconds. Grey is the wait for the first token; a blue mark is a token.")
    _finish(path)


def plot_rungs(rungs: list[RungResult], title: str, scored: int, path: str | Path | None) -> None:
    """A bar for each rung's median speed, a line for its spread, and its BLEU beside it."""
    rungs = [rung for rung in rungs if rung.runs]
    (axes,) = _panels(1.7 + 0.62 * len(rungs))
    for row, rung in enumerate(rungs):
        speed = median(rung.speeds)
        axes.barh(row, speed, height=0.6, color=BLUE)
        axes.hlines(row, min(rung.speeds), max(rung.speeds), color="black")
        times = speed / median(rungs[0].speeds)
        factor = f"{times:.1f}× the baseline" if row else "the baseline"
        text = f"{speed:,.1f}/s, {factor}\n{rung.runs[0].label}, p95 {rung.p95_ms:,.0f} ms"
        axes.annotate(
            text, (max(rung.speeds), row), (6, 0), textcoords="offset points", va="center"
        )
        if rung.sample_bleu is not None:
            scores = f"Quality: BLEU {rung.sample_bleu:.1f}\non {scored} lines"
            if rung.whole_bleu is not None:
                scores += f",\n{rung.whole_bleu:.2f} on all"
            axes.text(1.01, row, scores, transform=axes.get_yaxis_transform(), va="center")
    axes.set_yticks(range(len(rungs)), [rung.name.replace(": ", ":\n") for rung in rungs])
    axes.figure.suptitle(title)
    axes.set_xlabel(
        "Throughput, in lines of text a second\nBar: the median run. Black line: the range of runs."
    )
    axes.set_xlim(0, 1.85 * max((max(rung.speeds) for rung in rungs), default=1))
    axes.invert_yaxis()
    _finish(path)


def _panels(height: float, count: int = 1) -> list[Any]:
    import matplotlib.pyplot as plt  # slow, and most importers never plot

    figure, _ = plt.subplots(count, sharex=True, figsize=(8, height), layout="constrained")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=COLOURS)
    return list(figure.axes)


def _plain_log_ticks(axis: Any) -> None:
    """200 and 500, where matplotlib would write powers of ten."""
    from matplotlib.ticker import LogLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter("")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _without_maths(figure: Any) -> None:
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)  # or a label with two $ would be read as TeX


def _finish(path: str | Path | None = None) -> None:
    import matplotlib.pyplot as plt

    _without_maths(plt.gcf())
    if path is None:
        plt.show()
    else:
        plt.savefig(path, dpi=120)
        plt.close()
