"""The class's two Helm releases, and the values that its settings come to."""

import json
import tempfile
from pathlib import Path
from typing import Any

import yaml

from tritonlab import LabError, material
from tritonlab.classroom.findings import SIZES
from tritonlab.classroom.kubernetes.kubectl import helm
from tritonlab.classroom.room import Room
from tritonlab.sharing import variants
from tritonlab_tools.files import read_text

CLASSROOM, TRITON = "class", "class-triton"
OWNER = "tritonlab/class"  # a label on the releases and the volume, with the room's id
MAX_BYTES, MAX_DEPTH = 50_000, 20
_TRITON_CORES = {"cpu": 2, "gpu": 4}


def read_values(path: Path) -> dict[str, Any]:
    text, depth = read_text(path, MAX_BYTES), 0
    advice = "deploy/classroom/values.yaml shows the form."
    try:
        for event in yaml.parse(text):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise LabError(
                    f"{path} has an alias (*), or nests over {MAX_DEPTH} deep. Write it out."
                )
        # Through JSON, so that they come back from class.json as they went in.
        values = json.loads(json.dumps(yaml.safe_load(text) or {}, default=str, allow_nan=False))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise LabError(f"Cannot read {path}: {' '.join(str(error).split())}. {advice}") from None
    if not isinstance(values, dict) or not isinstance(values.get("triton") or {}, dict):
        raise LabError(f"{path} must hold settings, as NAME: VALUE. {advice}")
    if "class" in values:
        raise LabError(f"{path} sets `class`, which the options of `up` decide. Take it out.")
    return values


def install(room: Room, release: str, *options: str) -> None:
    owned = f"--labels={OWNER}={room.id}"
    _with_values(room, release, "upgrade", "--install", "--history-max=3", owned, *options)


def render(room: Room, release: str) -> dict[str, dict[str, Any]]:
    """What `install` would make, by KIND/NAME. It refuses values that the chart does not know."""
    objects = filter(None, yaml.safe_load_all(_with_values(room, release, "template")))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def switch(room: Room, **parts: bool) -> None:
    """Turn parts of deploy/classroom on or off. It needs no settings but the cluster's name."""
    settings = [f"--set=class.{name}={str(on).lower()}" for name, on in parts.items()]
    chart = str(material.ROOT / "deploy/classroom")
    helm(
        room, "upgrade", CLASSROOM, chart, "--reset-then-reuse-values", "--history-max=3", *settings
    )


def _with_values(room: Room, release: str, *arguments: str) -> str:
    theirs = dict(room.settings.values)
    for_triton = theirs.pop("triton", None) or {}
    chart, layers = "classroom", [theirs, _classroom_values(room)]
    if release == TRITON:
        chart, layers = "triton", [_triton_values(room), for_triton]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.json") for number in range(len(layers))]
        for file, layer in zip(files, layers, strict=True):
            file.write_text(json.dumps(layer, ensure_ascii=False), encoding="utf-8")
        options = [f"--values={file}" for file in files]
        return helm(room, *arguments, release, str(material.ROOT / "deploy" / chart), *options)


def _classroom_values(room: Room) -> dict[str, Any]:
    settings = room.settings
    return {
        "class": {
            "id": room.id,
            "image": settings.image,
            "port": settings.port,
            "public": settings.address == "0.0.0.0",
            "turnSeconds": settings.turn_seconds,
        }
    }


def _triton_values(room: Room) -> dict[str, Any]:
    settings = room.settings
    # Requests equal to limits, so that a neighbour on the node changes the figures less.
    share = {
        "cpu": _TRITON_CORES[settings.track],
        "memory": f"{SIZES['stack_gb'][settings.track]}G",
    }
    weights = {"name": "models", "mountPath": "/weights", "subPath": "weights", "readOnly": True}
    return {
        "image": settings.triton_image,
        "imagePullSecrets": settings.values.get("imagePullSecrets") or [],
        "replicas": settings.replicas,
        "gpus": int(settings.track == "gpu"),
        "resources": {"requests": share, "limits": share},
        "sharedMemory": "2Gi",
        "repository": {
            "volume": {"persistentVolumeClaim": {"claimName": "class-files"}},
            "subPath": f"shared/{variants.MODELS}",
        },
        "extraVolumeMounts": [weights],
        "configName": variants.config_or_none(settings.config_name) or "",
        "extraArgs": ["--disable-auto-complete-config"],  # or each model would be imported twice
        "health": {"sendRequests": False, "startupSeconds": 900},  # they would be other traffic
        "drain": {"seconds": 2, "exitTimeoutSeconds": 10},
        "proxy": {"enabled": False},  # a load test goes straight to its replica
        "service": {"sessionAffinity": "ClientIP"},  # a sequence must stay with one replica
    }
