"""Measure models with the real perf_analyzer."""

from tritonlab.bench.agreement import cosine, outputs, top_k_agreement
from tritonlab.bench.analyzer import perf_analyzer
from tritonlab.bench.any_model import measure_curves
from tritonlab.bench.comparison import compare
from tritonlab.bench.genai import genai_perf
from tritonlab.bench.measurements import highest_rate, measure, measure_streams, sweep
from tritonlab.bench.plots import (
    plot_callers,
    plot_curves,
    plot_latencies,
    plot_requests,
    plot_streams,
    plot_time_spent,
    plot_timeline,
)
from tritonlab.bench.quality import answers
from tritonlab.bench.results import Results
from tritonlab.bench.run import Run, table
from tritonlab.bench.streams import StreamRun, stream_table
from tritonlab_tools.samples.workload import Workload

__all__ = [
    "Results",
    "Run",
    "StreamRun",
    "Workload",
    "answers",
    "compare",
    "cosine",
    "genai_perf",
    "highest_rate",
    "measure",
    "measure_curves",
    "measure_streams",
    "outputs",
    "perf_analyzer",
    "plot_callers",
    "plot_curves",
    "plot_latencies",
    "plot_requests",
    "plot_streams",
    "plot_time_spent",
    "plot_timeline",
    "stream_table",
    "sweep",
    "table",
    "top_k_agreement",
]
