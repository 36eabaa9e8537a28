"""Whether a cluster's nodes and a namespace's quota have room for the replicas and the seats."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from tritonlab import LabError
from tritonlab.classroom.findings import FAIL, OK, Finding

GPU = "nvidia.com/gpu"
Object = dict[str, Any]
Amounts = Counter[str]  # by resource, in thousandths
_FACTORS = {"": Decimal(1), "m": Decimal("0.001"), "u": Decimal("1e-6"), "n": Decimal("1e-9")}
_FACTORS |= {unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)}
_FACTORS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}


@dataclass
class Need:
    """What each of some like pods asks for."""

    count: int
    requests: Amounts
    limits: Amounts = field(default_factory=Counter)
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: list[Object] = field(default_factory=list)


def thousandths(quantity: object) -> int:
    """Of a Kubernetes quantity, such as 500m, 2Gi or 1e9."""
    found = re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?([a-zA-Z]*)", str(quantity))
    if not found or found[3] not in _FACTORS:
        raise LabError(f"{quantity!r} is not a quantity. Write it as 2, 500m or 4Gi, for example.")
    return int(Decimal(found[1] + (found[2] or "")) * _FACTORS[found[3]] * 1000)


def amounts(resources: Object) -> Amounts:
    return Counter({name: thousandths(each) for name, each in resources.items()})


def need_of(pod_spec: Object, count: int = 1) -> Need:
    def total(kind: str, containers: list[Object]) -> Amounts:
        each = (container.get("resources", {}) for container in containers)
        # A request that is left out equals the limit.
        return sum((amounts(r.get("limits", {}) | r.get(kind, {})) for r in each), Counter())

    requests = total("requests", pod_spec["containers"])
    for container in pod_spec.get("initContainers", []):
        requests |= total("requests", [container])  # the greater, since they run before the rest
    limits = total("limits", pod_spec["containers"])
    selector, tolerations = pod_spec.get("nodeSelector") or {}, pod_spec.get("tolerations") or []
    return Need(count, requests + amounts({"pods": 1}), limits, selector, tolerations)


def judge_nodes(
    nodes: list[Object], others: list[Object], replicas: Need, seats: Need
) -> Iterator[Finding]:
    """`others` are the pods that are neither. Replicas are placed first, as they start first."""
    free = {
        node["metadata"]["name"]: amounts(node["status"].get("allocatable", {})) for node in nodes
    }
    for pod in others:
        if (node := pod["spec"].get("nodeName")) in free:
            free[node] -= need_of(pod["spec"]).requests

    def place(need: Need) -> int:
        """How many would fit. Those that are wanted take their room."""
        fit, left = 0, need.count
        for node in (each["metadata"]["name"] for each in nodes if _admits(each, need)):
            here = min(free[node][name] // each for name, each in need.requests.items() if each)
            taken = min(here, left)
            free[node] -= Counter({name: each * taken for name, each in need.requests.items()})
            fit, left = fit + here, left - taken
        return fit

    gpus = (
        sum(free[node["metadata"]["name"]][GPU] for node in nodes if _admits(node, replicas))
        // 1000
    )
    if wanted := replicas.requests[GPU] * replicas.count // 1000:
        detail = f"{gpus} are free for the class, and {replicas.count} replica(s) need {wanted}"
        advice = (
            ". Add GPU nodes with NVIDIA's device plug-in, lower --replicas, or use --track cpu."
        )
        yield _finding(gpus >= wanted, "GPU", detail, advice)
    else:
        yield Finding(OK, "GPU", "none is needed")
    for name, need, fewer in [
        ("replica", replicas, "lower --replicas"),
        ("seat", seats, "make pairs"),
    ]:
        fit, cores, memory = place(need), need.requests["cpu"] / 1e3, need.requests["memory"] / 1e12
        detail = (
            f"{len(nodes)} node(s) fit {fit} of {cores:g} core(s) and {memory:.3g} GB; "
            f"the class has {need.count}"
        )
        advice = f". Add nodes, or {fewer}. An autoscaler's nodes count only once they run."
        yield _finding(fit >= need.count, f"room for {name}s", detail, advice)


def judge_quotas(quotas: list[Object], others: list[Object], *needs: Need) -> Iterator[Finding]:
    """`others` are the namespace's pods that are none of the `needs`."""
    total: Amounts = Counter()
    for need in (*needs, *(need_of(pod["spec"]) for pod in others)):
        for name, each in need.requests.items():
            total.update(dict.fromkeys((name, f"requests.{name}"), each * need.count))
        total.update({f"limits.{name}": each * need.count for name, each in need.limits.items()})
    total["count/pods"] = total["pods"]
    for quota in quotas:
        hard = quota["spec"].get("hard", {})
        short = [
            f"{name} is {most}, and the class needs {total[name] / 1000:,.0f}"
            for name, most in hard.items()
            if total[name] > thousandths(most)
        ]
        detail = "; ".join(short) or "the whole class is within it"
        yield _finding(not short, f"quota {quota['metadata']['name']}", detail, ". Have it raised.")


def _finding(is_enough: bool, subject: str, detail: str, advice: str) -> Finding:
    return Finding(OK, subject, detail) if is_enough else Finding(FAIL, subject, detail + advice)


def _admits(node: Object, need: Need) -> bool:
    """A node that is cordoned or not ready has a taint for that."""

    def tolerates(toleration: Object, taint: Object) -> bool:
        any_value = toleration.get("operator") == "Exists"
        return (
            (toleration.get("key") or taint["key"]) == taint["key"]
            and (toleration.get("effect") or taint["effect"]) == taint["effect"]
            and (any_value or toleration.get("value", "") == taint.get("value", ""))
        )

    taints = [
        t for t in node.get("spec", {}).get("taints", []) if t["effect"] != "PreferNoSchedule"
    ]
    return need.node_selector.items() <= node["metadata"].get("labels", {}).items() and all(
        any(tolerates(each, taint) for each in need.tolerations) for taint in taints
    )
