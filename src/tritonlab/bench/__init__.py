"""Measure models with the real perf_analyzer."""

from tritonlab.bench.analyzer import Run, perf_analyzer
from tritonlab.bench.plots import plot_latencies

__all__ = ["Run", "perf_analyzer", "plot_latencies"]
