"""Ask a running Triton about one model: its config and its counters."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests
from prometheus_client.parser import text_string_to_metric_families

from tritonlab import LabError
from tritonlab_tools.client.endpoint import Endpoint

_COMPUTE = ("compute_input", "compute_infer", "compute_output")


@dataclass(frozen=True)
class Counters:
    """Totals over all versions of a model. Subtract two readings to get what happened between."""

    answered: int
    failed: int
    cache_hits: int
    queue_ns: int
    compute_ns: int
    batch_sizes: Counter[int]  # how many executions had each number of rows

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(**{name: value - vars(earlier)[name] for name, value in vars(self).items()})


def config(model: Endpoint) -> dict[str, Any]:
    return _get(model, "config")


def counters(model: Endpoint) -> Counters:
    """Triton counts an execution just *after* it has answered, so read until nothing moves."""
    reading = _read_counters(model)
    for _ in range(5):  # under other people's traffic it never settles
        time.sleep(0.03)
        earlier, reading = reading, _read_counters(model)
        if reading == earlier:
            break
    return reading


def finished_requests(model: Endpoint) -> Counter[str]:
    """Answered and failed, for every model on `model`'s server."""
    counters(model)  # waits for the last to be counted
    finished: Counter[str] = Counter()
    for version in _get(model, "stats", every_model=True)["model_stats"]:
        for outcome in ("success", "fail"):
            finished[version["name"]] += version["inference_stats"][outcome]["count"]
    return finished


def gauges(model: Endpoint, family: str) -> dict[str, float]:
    """This model's metrics of one family, by the value of the label that tells them apart."""
    page = requests.get(f"http://{model.metrics}/metrics", timeout=30).text
    found = {}
    for sample in (s for each in text_string_to_metric_families(page) for s in each.samples):
        labels = dict(sample.labels)
        if sample.name == family and labels.pop("model", None) == model.name:
            labels.pop("version", None)
            found[" ".join(labels.values())] = sample.value
    return found


def _read_counters(model: Endpoint) -> Counters:
    versions = _get(model, "stats")["model_stats"]

    def total(name: str, unit: str) -> int:
        return sum(int(version["inference_stats"][name][unit]) for version in versions)

    batch_sizes: Counter[int] = Counter()
    for version in versions:
        for batch in version["batch_stats"]:
            batch_sizes[batch["batch_size"]] += batch["compute_infer"]["count"]
    return Counters(
        answered=total("success", "count"),
        failed=total("fail", "count"),
        cache_hits=total("cache_hit", "count"),
        queue_ns=total("queue", "ns"),
        compute_ns=sum(total(name, "ns") for name in _COMPUTE),
        batch_sizes=batch_sizes,
    )


def _get(model: Endpoint, page: str, every_model: bool = False) -> dict[str, Any]:
    path = page if every_model else f"{quote(model.name)}/{page}"
    url = f"http://{model.http}/v2/models/{path}"
    try:
        response = requests.get(url, timeout=30)
    except requests.RequestException:
        raise LabError(f"No Triton answers at {model.http}. Serve {model.name} again.") from None
    if not response.ok:
        raise LabError(f"{model.name} is not loaded at {model.http}. Serve it again.")
    return dict(response.json())
