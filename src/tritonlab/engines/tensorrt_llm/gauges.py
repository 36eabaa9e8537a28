"""The scheduler's state, under the names of TensorRT-LLM's own metrics."""

from __future__ import annotations

import triton_python_backend_utils as pb_utils

from tritonlab.engines.tensorrt_llm.scheduler import Scheduler

_LABELS = {
    "request": "request_type",
    "kv_cache_block": "kv_cache_block_type",
    "runtime_memory": "memory_type",
    "general": "general_type",
}


class Gauges:
    def __init__(self, model: str, version: str) -> None:
        self._labels = {"model": model, "version": version}
        self._families = {
            family: pb_utils.MetricFamily(
                name=f"nv_trt_llm_{family}_metrics",
                description=f"{family} metrics of the CPU reference runtime",
                kind=pb_utils.MetricFamily.GAUGE,
            )
            for family in _LABELS
        }
        self._metrics: dict[tuple[str, str], pb_utils._Metric] = {}
        self._values: dict[tuple[str, str], float] = {}

    def update(self, scheduler: Scheduler, steps: int) -> None:
        running, waiting = scheduler.running, scheduler.waiting
        free, blocks = len(scheduler.free), scheduler.blocks
        self.set("general", iteration_counter=steps)
        self.set("kv_cache_block", max=blocks, tokens_per=scheduler.tokens_per_block)
        self.set("kv_cache_block", free=free, fraction=1 - free / blocks, used=blocks - free)
        self.set("request", max=scheduler.max_batch, waiting=len(waiting), scheduled=len(running))
        self.set("request", context=sum(not job.written for job in running), active=len(running))

    def set(self, family: str, **values: float) -> None:
        for kind, value in values.items():
            key = family, kind
            if key not in self._metrics:
                labels = self._labels | {_LABELS[family]: kind}
                self._metrics[key] = self._families[family].Metric(labels=labels)
            if self._values.get(key) != value:  # each `set` is a round trip to Triton
                self._metrics[key].set(value)
                self._values[key] = value
