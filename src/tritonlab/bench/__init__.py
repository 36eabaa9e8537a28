"""Measure models with the real perf_analyzer."""

from tritonlab.bench.analyzer import perf_analyzer
from tritonlab.bench.comparison import compare
from tritonlab.bench.measurements import highest_rate, measure, sweep
from tritonlab.bench.plots import (
    plot_curves,
    plot_latencies,
    plot_requests,
    plot_time_spent,
    plot_timeline,
)
from tritonlab.bench.quality import answers
from tritonlab.bench.results import Results
from tritonlab.bench.run import Run, table
from tritonlab.bench.workload import Workload

__all__ = [
    "Results",
    "Run",
    "Workload",
    "answers",
    "compare",
    "highest_rate",
    "measure",
    "perf_analyzer",
    "plot_curves",
    "plot_latencies",
    "plot_requests",
    "plot_time_spent",
    "plot_timeline",
    "sweep",
    "table",
]
