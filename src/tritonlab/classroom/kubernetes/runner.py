"""Run a class on Kubernetes, with a pod for each seat."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from tritonlab import LabError
from tritonlab.classroom import hub
from tritonlab.classroom.findings import Finding
from tritonlab.classroom.kubernetes import charts, pods, secret
from tritonlab.classroom.kubernetes.cluster_checks import check_cluster
from tritonlab.classroom.kubernetes.kubectl import (
    PART,
    TRITON,
    contexts,
    forwarded,
    get,
    helm,
    kubectl,
    shown,
)
from tritonlab.classroom.kubernetes.remote_desk import RemoteDesk
from tritonlab.classroom.room import Room
from tritonlab_tools.repository import not_found

_SEATS = f"--selector={PART}=seat"
_LOGIN = r"{.metadata.annotations.hub\.jupyter\.org/username}"


def get_ready(room: Room, build: bool, fetch: Callable[[str], None]) -> None:
    if build:
        raise LabError(
            "A cluster pulls its images, so leave out --build. Push new ones, as "
            "docs/cluster-class.md shows, and name them with --image and --triton-image."
        )
    _require_context(room)
    for release in (charts.CLASSROOM, charts.TRITON):
        charts.render(room, release)
    names = f"--selector=owner=helm,name in ({charts.CLASSROOM},{charts.TRITON})"
    _require_ours(room, [*get(room, "secrets", names), *get(room, "pvc/class-files")])


def start(room: Room) -> None:
    found = _find(room)
    if "class-triton" not in found:  # a running Triton's repository must stay as it is
        _prepare(room, found)
    secret.write(room)
    print("Starting the hub and the shared Triton...", flush=True)
    charts.install(room, charts.TRITON)
    charts.install(room, charts.CLASSROOM)
    for part in ("desk", "turns", "hub"):
        pods.await_ready(room, f"{PART}={part}")
    secret.await_hub(room)
    (triton,) = get(room, "deployment/class-triton")
    pods.await_ready(room, TRITON, triton["spec"]["replicas"])


def _prepare(room: Room, found: dict[str, dict[str, Any]]) -> None:
    with contextlib.suppress(LabError):  # it exists, or else helm will say what is wrong
        kubectl(room, "create", "namespace", room.settings.namespace)
    if "class-files" in found and not found["class-files"]["spec"].get("volumeName"):
        # It never got a volume, so it holds nothing. A claim's storage class cannot be changed.
        kubectl(
            room, "delete", "deployment/class-desk", "--ignore-not-found", "--cascade=foreground"
        )
        kubectl(room, "delete", "pvc/class-files")
    charts.install(
        room, charts.CLASSROOM, f"--set=class.running={str('class-hub' in found).lower()}"
    )
    print("Checking the weights. The first start pulls images and downloads them.", flush=True)
    (pod, *_) = pods.await_ready(room, f"{PART}=desk")
    RemoteDesk(room, pod, class_runs=False).prepare()


def configure_hub(room: Room, c: Any) -> None:
    """Inside the hub's pod."""
    settings = room.settings
    hub.configure_in_container(room, c, "class-hub")
    c.JupyterHub.spawner_class = "tritonlab.classroom.kubernetes.spawner.PodSeat"
    c.KubeSpawner.update(yaml.safe_load(Path("/settings/kubespawner.yaml").read_bytes()))
    c.Spawner.start_timeout = 900  # a node's first seat pulls the image
    # Libraries count the node's cores, and would be throttled with a thread for each.
    for library in ("OMP", "MKL", "OPENBLAS", "RAYON"):
        c.Spawner.environment[f"{library}_NUM_THREADS"] = str(settings.cores)
    c.JupyterHub.cleanup_servers = False  # seats outlive the hub's pod
    c.JupyterHub.concurrent_spawn_limit = 0  # the default turns away all but 100 of a full room

    idle = round(settings.idle_minutes * 60)
    every = max(1, min(60, idle // 4))
    c.JupyterHub.last_activity_interval = every
    c.Spawner.environment["JUPYTERHUB_ACTIVITY_INTERVAL"] = str(every)
    culler = [sys.executable, "-m", "jupyterhub_idle_culler", "--url=http://127.0.0.1:8081/hub/api"]
    culler += [f"--timeout={idle}", f"--cull-every={every}"]
    scopes = ["list:users", "read:users:activity", "read:servers", "delete:servers"]
    c.JupyterHub.services.append({"name": "culler", "command": culler})
    c.JupyterHub.load_roles.append({"name": "culler", "scopes": scopes, "services": ["culler"]})


def directions(room: Room) -> list[str]:
    if room.settings.address == "0.0.0.0":
        return [f"THIS-HOST is a name for the EXTERNAL-IP in: {shown(room, 'get service class')}"]
    forward = shown(room, f"port-forward service/class {room.settings.port}")
    return [f"To reach it, first: {forward}", "For a room, see docs/cluster-class.md."]


def check_machines(room: Room) -> Iterator[Finding]:
    _require_context(room)
    return check_cluster(room)


@contextlib.contextmanager
def reach(room: Room) -> Iterator[RemoteDesk]:
    found = _find(room)
    if "class-files" not in found:
        raise LabError(f"The class has no volume in {room.settings.namespace}. Run `class up`.")
    with contextlib.ExitStack() as stack:
        if "class-desk" not in found:  # the class is down
            charts.switch(room, desk=True)
            stack.callback(charts.switch, room, desk=False)
        (pod, *_) = pods.await_ready(room, f"{PART}=desk")
        stack.callback(setattr, room, "api_port", 0)
        room.api_port = 0
        if "class-hub" in found:
            room.api_port = stack.enter_context(forwarded(room, "deployment/class-hub", 8081))
        yield RemoteDesk(room, pod, class_runs="class-hub" in found)


def is_running(room: Room) -> bool:
    if room.settings.context not in contexts():  # it was renamed: `up` must take the new name
        return False
    return bool(_find(room).keys() & {"class-hub", "class-triton"} or running_seats(room))


def running_seats(room: Room) -> set[str]:
    return set(_seats(room, "--field-selector=status.phase=Running"))


def stop_seats(room: Room, logins: list[str]) -> None:
    if names := [name for login, name in _seats(room).items() if login in logins]:
        kubectl(room, "delete", "pods", *names, "--ignore-not-found", "--timeout=300s")


def stop(room: Room) -> None:
    """The volume stays, and so does the namespace."""
    if "class-files" not in _find(room):
        return
    charts.switch(room, running=False, desk=False)
    helm(room, "uninstall", charts.TRITON, "--ignore-not-found")
    kubectl(room, "wait", "--for=delete", "pods", f"--selector={PART}=hub", "--timeout=300s")
    for selector in (PART, TRITON):  # only now, when no hub can start another seat
        kubectl(room, "delete", "pods", f"--selector={selector}", "--timeout=600s")
    kubectl(room, "delete", f"secret/{secret.NAME}", "pvc/class-hub", "--ignore-not-found")


def where_work_is(room: Room) -> str:
    return f"the volume class-files, in the namespace {room.settings.namespace}"


def _seats(room: Room, *options: str) -> dict[str, str]:
    """Pods' names, by login."""
    output = f'--output=jsonpath={{range .items[*]}}{_LOGIN} {{.metadata.name}}{{"\\n"}}{{end}}'
    lines = kubectl(room, "get", "pods", _SEATS, output, "--chunk-size=0", *options).splitlines()
    return {login: name for login, _, name in (line.partition(" ") for line in lines)}


def _find(room: Room) -> dict[str, dict[str, Any]]:
    """The class's Deployments and its volume's claim, by name."""
    _require_context(room)
    wanted = [
        "pvc/class-files",
        *(f"deployment/class-{part}" for part in ("hub", "desk", "triton")),
    ]
    found = {each["metadata"]["name"]: each for each in get(room, *wanted)}
    _require_ours(room, [found["class-files"]] if "class-files" in found else [])
    return found


def _require_context(room: Room) -> None:
    if room.settings.context not in (known := contexts()):
        advice = "Check KUBECONFIG, or name another with `class up --context`."
        raise LabError(f"{not_found('context', room.settings.context, known)} {advice}")


def _require_ours(room: Room, objects: list[dict[str, Any]]) -> None:
    if any(each["metadata"].get("labels", {}).get(charts.OWNER) != room.id for each in objects):
        raise LabError(
            f"The namespace {room.settings.namespace} holds another class, or a release named "
            f"{charts.CLASSROOM} that is not one. Choose another with `class up --namespace`."
        )
