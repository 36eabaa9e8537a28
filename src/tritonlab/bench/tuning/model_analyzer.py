"""Have NVIDIA's Model Analyzer measure a grid of configs, on a Triton that we started."""

import contextlib
import json
import math
import os
import subprocess
import textwrap
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil
import yaml
from google.protobuf import json_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from tritonlab import LabError
from tritonlab.bench import windows
from tritonlab.bench.curves import Meter
from tritonlab.bench.launcher import perf_analyzer_path
from tritonlab.bench.tuning.settings import Grid, Settings
from tritonlab.bench.windows import Point
from tritonlab.server import leash

Measured = tuple[Settings, int, Point]  # at that number of callers


class AnalyzerGaveUp(LabError):
    pass


def profile(
    command: list[str],
    meter: Meter,
    grid: Grid,
    levels: Sequence[int],
    window_ms: int,
    until: float,
) -> Iterator[Measured]:
    """Each measurement as it is made. It loads its configs on `meter`'s server, one by one."""
    searched = {"profile_models": {meter.model.name: _search(meter, grid, levels)}}
    file = meter.folder / "search.yaml"
    file.write_text(yaml.safe_dump(searched | _set_up(meter, window_ms)), encoding="utf-8")
    print(f"$ model-analyzer profile -f {file.name}")
    print(textwrap.indent(yaml.safe_dump(searched, default_flow_style=None), "    "), end="")

    limit = math.ceil(max(until - time.monotonic(), 0)) + 30
    leashed = leash.prefix(limit)
    log, seen = meter.folder / "search.log", set[tuple[Settings, int]]()
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [*leashed, *command, "profile", "-f", file.name],
            cwd=meter.folder,
            env={**os.environ, "MPLBACKEND": "agg"},  # it lacks a notebook's own
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            running = True
            while running:
                time.sleep(0.5)
                running = process.poll() is None and time.monotonic() < until
                for settings, callers, point in _read_checkpoint(meter.folder):
                    if (settings, callers) not in seen:
                        seen.add((settings, callers))
                        yield settings, callers, point
            ended_by_itself = process.poll() is not None
        finally:
            _stop(process)
    if ended_by_itself and not seen:
        last_words = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        raise AnalyzerGaveUp(last_words[:300])


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its perf_analyzer, whose load would disturb what is measured next."""
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(process.pid).children() if process.poll() is None else []:
            child.kill()
    process.kill()


def _search(meter: Meter, grid: Grid, levels: Sequence[int]) -> dict[str, Any]:
    kind = ModelInstanceGroup.Kind.Name(meter.data.config.instance_group[0].kind)
    varied: dict[str, Any] = {"instance_group": [{"kind": kind, "count": grid.instances}]}
    if grid.delays_us != [None]:
        varied["max_batch_size"] = grid.batch_sizes
        varied["dynamic_batching"] = {"max_queue_delay_microseconds": grid.delays_us}
    return {
        "cpu_only": kind == "KIND_CPU",
        "model_config_parameters": varied,
        "parameters": {"concurrency": list(levels)},
    }


def _set_up(meter: Meter, window_ms: int) -> dict[str, Any]:
    return {
        "triton_launch_mode": "remote",
        "triton_http_endpoint": meter.model.http,
        "triton_grpc_endpoint": meter.model.grpc,
        "triton_metrics_url": f"http://{meter.model.metrics}/metrics",
        "perf_analyzer_path": str(perf_analyzer_path()),
        "perf_analyzer_cpu_util": 1_000_000,  # or it stops a perf_analyzer that is busy
        "perf_analyzer_flags": {
            "input-data": [windows.INPUT_FILE],
            "async": "true",
            "streaming": str(meter.data.streams).lower(),
            "max-threads": 1,
            "measurement-mode": "time_windows",
            "measurement-interval": window_ms,
            **windows.STEADY,
        },
        "dcgm_disable": True,
        "duration_seconds": 1,
        "skip_summary_reports": True,
    }


def _read_checkpoint(folder: Path) -> list[Measured]:
    """It rewrites this after each measurement. Its CSV comes only at the end of a whole search."""
    try:
        state = json.loads((folder / "checkpoints/0.ckpt").read_bytes())
    except (FileNotFoundError, ValueError):  # not written yet, or half written
        return []
    found = []
    for variants in state["ResultManager.results"]["_results"].values():
        for name, (run_config, measurements) in variants.items():
            if name.endswith("_config_default"):
                continue
            written = run_config["_model_run_configs"][0]["_model_config_variant"]["model_config"]
            config = json_format.ParseDict(written, ModelConfig(), ignore_unknown_fields=True)
            for measurement in measurements.values():
                (own,) = measurement["_model_config_measurements"]
                figures = {
                    key: value[1]["_value"] for key, value in own["_non_gpu_data_from_tag"].items()
                }
                point = Point(figures["perf_throughput"], math.nan, figures["perf_latency_p95"])
                callers = own["_model_specific_pa_params"]["concurrency-range"]
                found.append((Settings.of(config), int(callers), point))
    return found
