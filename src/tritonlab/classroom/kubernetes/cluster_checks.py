"""What `class check` asks the cluster itself."""

import math
from collections.abc import Iterator
from typing import Any

import yaml

from tritonlab import LabError
from tritonlab.classroom.findings import FAIL, OK, SIZES, WARN, Finding
from tritonlab.classroom.kubernetes import capacity, charts
from tritonlab.classroom.kubernetes.kubectl import PART, get
from tritonlab.classroom.room import Room

_RUNNING = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"


def check_cluster(room: Room) -> Iterator[Finding]:
    ours, theirs = charts.render(room, charts.CLASSROOM), charts.render(room, charts.TRITON)
    triton = theirs[f"Deployment/{charts.TRITON}"]["spec"]
    replicas = capacity.need_of(
        triton["template"]["spec"], triton.get("replicas", room.settings.replicas)
    )
    seats = _seats(room, yaml.safe_load(ours["ConfigMap/class-seat"]["data"]["kubespawner.yaml"]))
    try:
        nodes, others = get(room, "nodes"), _other_pods(room, "--all-namespaces")
    except LabError as error:
        if "forbidden" not in str(error):
            raise
        yield Finding(WARN, "room", "not checked: your account may not list nodes and their pods")
    else:
        yield from capacity.judge_nodes(nodes, others, replicas, seats)
        modes = ours["PersistentVolumeClaim/class-files"]["spec"]["accessModes"]
        if len(nodes) > 1 and modes != ["ReadWriteMany"]:
            detail = "only one node can mount it. Start anew, with files.accessMode ReadWriteMany."
            yield Finding(FAIL, "volume", detail)
    yield from capacity.judge_quotas(
        get(room, "resourcequotas"), _other_pods(room), replicas, seats
    )

    advised = math.ceil(seats.count / SIZES["seats_per_replica"])
    detail = f"{replicas.count} replica(s) for {seats.count} seat(s)"
    if replicas.count < advised:
        yield Finding(WARN, "waits", f"{detail}. For short waits, `class up --replicas {advised}`.")
    else:
        yield Finding(OK, "waits", detail)


def _seats(room: Room, spawner: dict[str, Any]) -> capacity.Need:
    limits = {"cpu": room.settings.cores, "memory": int(room.settings.memory_gb * 1e9)}
    requests = {
        "cpu": min(spawner["cpu_guarantee"], limits["cpu"]),
        "memory": min(spawner["mem_guarantee"], limits["memory"]),
    }
    pod = {
        "containers": [{"resources": {"requests": requests, "limits": limits}}],
        "nodeSelector": spawner["node_selector"],
        "tolerations": spawner["tolerations"],
    }
    return capacity.need_of(pod, len(room.seats))


def _other_pods(room: Room, *options: str) -> list[dict[str, Any]]:
    """Those that are not this class's seats or replicas."""

    def is_ours(metadata: dict[str, Any]) -> bool:
        if metadata["namespace"] != room.settings.namespace:
            return False
        labels: dict[str, str] = metadata.get("labels", {})
        release = labels.get("app.kubernetes.io/instance")
        return labels.get(PART) == "seat" or release == charts.TRITON

    return [pod for pod in get(room, "pods", _RUNNING, *options) if not is_ours(pod["metadata"])]
