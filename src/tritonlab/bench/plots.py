"""Pictures of measurements."""

from collections.abc import Mapping

import numpy as np

from tritonlab.bench.analyzer import Run


def plot_latencies(runs: Mapping[str, Run]) -> None:
    """One row for each run, one dot for each request, on a logarithmic time axis."""
    import matplotlib.pyplot as plt  # slow, and most importers never plot

    _, axes = plt.subplots(figsize=(8, 1.1 + 0.9 * len(runs)), layout="constrained")
    for row, run in enumerate(runs.values()):
        spread = np.random.default_rng(0).uniform(-0.15, 0.15, len(run.latencies_ms))
        axes.scatter(run.latencies_ms, row + spread, s=14, alpha=0.55, linewidths=0)
        median = run.percentile(50)
        axes.vlines(median, row - 0.22, row + 0.22, color="black")
        axes.text(median, row - 0.27, f"median {float(f'{median:.3g}'):g} ms", ha="center")
    labels = [f"{name}\n{run.throughput:,.1f} requests/s" for name, run in runs.items()]
    axes.set_yticks(range(len(runs)), labels, parse_math=False)
    axes.set(xscale="log", ylim=(len(runs) - 0.6, -0.6))
    axes.set_xlabel("Latency of each request, in milliseconds (logarithmic scale)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.1)
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    plt.show()
