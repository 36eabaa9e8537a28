"""Repeated measurements side by side, and their JSON form."""

import math
from dataclasses import dataclass, field
from datetime import date
from importlib import metadata
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from tritonlab import LabError, stored
from tritonlab.bench.plots import plot_rungs
from tritonlab.bench.run import as_table
from tritonlab.bench.rungs import RungResult, verdict
from tritonlab.hardware import describe_hardware

FORMAT = 1
MAX_BYTES = 500_000_000


def _versions() -> dict[str, str]:
    names = ["tritonlab", "nvidia-pytriton", "tritonclient", "torch", "transformers"]
    return {name: metadata.version(name) for name in [*names, "ctranslate2", "onnxruntime"]}


class Saved:
    """For a dataclass of results that users keep."""

    def save(self, path: str | Path) -> None:
        stored.save(path, FORMAT, TypeAdapter(type(self)).dump_python(self, mode="json"))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        advice = "Name a file from results/."
        try:
            return TypeAdapter(cls).validate_python(stored.load(path, FORMAT, advice, MAX_BYTES))
        except ValidationError:
            raise LabError(f"{path} holds no benchmark results. {advice}") from None


@dataclass(repr=False)
class Results(Saved):
    title: str
    workload: str
    rungs: list[RungResult]
    p95_budget_ms: int | None = None
    quality_sample: int = 0
    date: str = field(default_factory=lambda: str(date.today()))
    hardware: str = field(default_factory=describe_hardware)  # where perf_analyzer ran
    versions: dict[str, str] = field(default_factory=_versions)

    def table(self) -> Any:
        """A pandas table with a row for each rung, each compared with the first."""
        return as_table([self._row(r) for r in self.rungs], [r.name for r in self.rungs])

    def report(self) -> str:
        heading = f"{self.title}\n{self.workload}\n{self.hardware}, {self.date}\n"
        notes = [f"{rung.name}: {note}" for rung in self.rungs for note in self._notes(rung)]
        if any(rung.sample_bleu is not None for rung in self.rungs):
            notes.append(f"Sample BLEU and same answers are over {self.quality_sample} lines.")
        return "\n".join([heading, self.table().to_string(na_rep=""), "", *notes]).rstrip()

    def plot(self, path: str | Path | None = None) -> None:
        """Display the rungs as bars, or save that picture."""
        plot_rungs(self.rungs, self.title, self.quality_sample, path)

    def __repr__(self) -> str:
        return self.report()

    def _row(self, rung: RungResult) -> dict[str, Any]:
        if not rung.runs:
            return {"errors": rung.errors}
        first, speeds = self.rungs[0].speeds, rung.speeds
        disturbed = any(run.other_requests for each in self.rungs for run in each.runs)
        return {
            "load": rung.runs[0].label,
            "lines/s": median(speeds),
            "spread": f"{min(speeds):,.1f}-{max(speeds):,.1f}",
            "times": median(speeds) / median(first) if first else math.nan,
            "verdict": "" if rung is self.rungs[0] else verdict(first, speeds),
            "p95 ms": round(rung.p95_ms),
            "mean batch": median(run.mean_batch for run in rung.runs),
            "errors": rung.errors,
            "other traffic": sum(run.other_requests for run in rung.runs) if disturbed else None,
            "sample BLEU": rung.sample_bleu,
            "same answers": None if rung.same_answers is None else f"{rung.same_answers:.0%}",
            "whole BLEU": rung.whole_bleu,
        }

    def _notes(self, rung: RungResult) -> list[str]:
        notes = [rung.error] if rung.error else []
        if rung.runs and self.p95_budget_ms and rung.p95_ms > self.p95_budget_ms:
            notes.append(f"no level kept its p95 within {self.p95_budget_ms:,} ms.")
        if rung.direct and rung.runs:
            notes += self._against_direct(rung)
        if rung.memory_mb and rung.peak_memory_mb:
            rounds = ", ".join(f"{mb:,.0f}" for mb in rung.memory_mb)
            notes.append(f"peak memory {rung.peak_memory_mb:,.0f} MB; after each round: {rounds}.")
        return notes

    def _against_direct(self, rung: RungResult) -> list[str]:
        served, direct = rung.saturated or rung.speeds, rung.direct
        best = ", ".join(f"{key} {value}" for key, value in rung.direct_parameters.items())
        notes = [
            f"{_spread(served)} lines/s{' at saturation' * bool(rung.saturated)}, "
            f"{median(served) / median(direct):.0%} of {_spread(direct)} with no server"
            + (f" ({best})." if best else ".")
        ]
        speed = median(rung.speeds)
        for lower in takewhile(lambda other: other is not rung, self.rungs):
            if lower.direct and lower.runs:
                notes.append(
                    f"{speed / median(lower.speeds):.2f} times {lower.name}, and "
                    f"{speed / median(lower.direct):.2f} times that one's runtime with no server."
                )
        return notes


def _spread(speeds: list[float]) -> str:
    return f"{median(speeds):.1f} ({min(speeds):.1f}-{max(speeds):.1f})"
