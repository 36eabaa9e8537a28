"""`class check`'s sums, on made-up nodes."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritonlab import LabError
from tritonlab.classroom.kubernetes.capacity import (
    GPU,
    judge_nodes,
    judge_quotas,
    need_of,
    thousandths,
)

FOR_GPUS = {"key": GPU, "effect": "NoSchedule"}


def node(name, cpu, memory, gpus=0, pods=110, taints=(), **labels):
    allocatable = {"cpu": cpu, "memory": memory, "pods": pods, GPU: gpus}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": list(taints)},
        "status": {"allocatable": allocatable},
    }


def spec(requests, limits=None, **more):
    return {"containers": [{"resources": {"requests": requests, "limits": limits or {}}}], **more}


def judged(nodes, others=(), replicas=2, seats=30, **placing):
    tolerations = [FOR_GPUS | {"operator": "Exists"}]
    replica = spec({"cpu": 4, "memory": "24G"}, {GPU: 1}, tolerations=tolerations)
    seat = spec({"cpu": 1, "memory": "2500M"}, **placing)
    findings = judge_nodes(nodes, others, need_of(replica, replicas), need_of(seat, seats))
    return [f"{each.verdict} {each.detail}" for each in findings]


def test_gpus_that_others_hold_are_not_free():
    nodes = [node("gpu", 16, "128Gi", gpus=2, taints=[FOR_GPUS]), node("cpu", 32, "128Gi")]
    assert [line[:2] for line in judged(nodes)] == ["ok"] * 3
    gpus, replicas, _ = judged(nodes, [{"spec": spec({}, {GPU: 1}, nodeName="gpu")}])
    assert gpus.startswith("FAIL 1 are free for the class, and 2 replica(s) need 2")
    assert replicas.startswith("FAIL 2 node(s) fit 1 ")


@pytest.mark.parametrize(
    ("nodes", "placing", "fit"),
    [
        ([node("a", "1900m", "64Gi"), node("b", "1900m", "64Gi")], {}, 2),  # not 3: no seat splits
        ([node("a", 64, "10G")], {}, 4),
        ([node("a", 64, "1Ti", pods=7)], {}, 7),
        ([node("a", 16, "128Gi", gpus=2)], {}, 8),  # after the replicas
        ([node("a", 16, "128Gi", taints=[FOR_GPUS])], {}, 0),
        (
            [node("a", 16, "128Gi", taints=[FOR_GPUS])],
            {"tolerations": [{"operator": "Exists"}]},
            16,
        ),
        (
            [node("a", 8, "64Gi", pool="x"), node("b", 8, "64Gi")],
            {"nodeSelector": {"pool": "x"}},
            8,
        ),
    ],
)
def test_seats_are_counted_node_by_node(nodes, placing, fit):
    assert judged(nodes, **placing)[-1].startswith(f"FAIL {len(nodes)} node(s) fit {fit} of 1 core")


def test_a_quota_counts_requests_limits_and_pods():
    seats = need_of(spec({"cpu": 1}, {"cpu": 2}), 30)
    others = [{"spec": spec({"cpu": 1})}]

    def verdict(**hard):
        quota = {"metadata": {"name": "ours"}, "spec": {"hard": hard}}
        return next(judge_quotas([quota], others, seats)).verdict

    for name, needed in [("pods", 31), ("requests.cpu", 31), ("cpu", 31), ("limits.cpu", 60)]:
        assert [verdict(**{name: most}) for most in (needed - 1, needed)] == ["FAIL", "ok"]


@given(st.integers(0, 10**9))
def test_a_quantity_is_the_same_in_any_unit(number):
    assert thousandths(f"{number}m") == number
    assert thousandths(f"{number}k") == thousandths(f"{number}e3") == number * 10**6
    assert thousandths(f"{number}Gi") == thousandths(f"{number * 1024}Mi") == number * 2**30 * 1000
    assert thousandths(f"{number}.5") == number * 1000 + 500


@given(st.text("0123456789.eE+-mkMGi ", max_size=8))
def test_anything_else_is_refused_as_a_quantity(text):
    with contextlib.suppress(LabError):
        assert thousandths(text) >= 0
