"""Checks, hints and answers for lesson 21. None of them needs a cluster."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from tritonlab import LabError, material
from tritonlab.course.exercises import CellExercise, Edit, FolderExercise, Wrong, result_of
from tritonlab_tools.files import read_text

CHART = material.ROOT / "deploy/triton"


def read_values(file: Path) -> dict[str, Any]:
    """The learner's values over the chart's, held to the chart's schema as Helm would."""
    values: dict[str, Any] = yaml.safe_load(read_text(CHART / "values.yaml"))
    try:
        own = yaml.safe_load(read_text(file, limit=20_000)) or {}
        jsonschema.validate(own, json.loads(read_text(CHART / "values.schema.json")))
    except (LabError, yaml.YAMLError, RecursionError) as error:
        raise Wrong(f"That is not valid YAML: {error}") from None
    except jsonschema.ValidationError as error:
        place = ".".join(map(str, error.absolute_path)) or "the top level"
        raise Wrong(f"Helm would refuse it. At {place}: {error.message[:300]}") from None
    for key, value in own.items():
        values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return values


def check_values(folder: Path) -> None:
    values = read_values(folder / "values.yaml")
    drain, health = values["drain"], values["health"]
    faults = [
        (values["replicas"] != 3, f"It would run {values['replicas']} replicas, and should run 3."),
        (
            health["startupSeconds"] < 240,
            "A pod would be restarted before its model has loaded, again and again.",
        ),
        (health["timeoutSeconds"] < 45, "One long request would make the probes fail."),
        (
            drain["seconds"] < 2,
            "A pod would stop while new requests are still sent to it. Give it a few seconds.",
        ),
        (not values["proxy"]["enabled"], "Callers that keep a connection would lose a request."),
        (
            drain["exitTimeoutSeconds"] < 45,
            "The last request of a drain would be cut off. It needs up to 45 s, and gets "
            f"{drain['exitTimeoutSeconds']}.",
        ),
    ]
    for found, fault in faults:
        if found:
            raise Wrong(fault)


CURVE = [(40.0, 30.0), (70.0, 60.0), (80.0, 110.0), (78.0, 190.0), (90.0, 400.0)]
CASES = [
    (
        200,
        128,
        3,
        "One replica gives 80 a second within 200 ms. 80% of that is 64: two, and a spare.",
    ),
    (200, 129, 4, "80% of 80 is 64, and 129 / 64 is over 2. Round up, and add the spare."),
    (100, 500, 10, "Within 100 ms, a replica gives only 70 a second, and 80% of that is 56."),
    (110, 128, 3, "A p95 of exactly 110 ms meets an SLO of 110 ms."),
    (20, 10, None, "The lowest p95 is 30 ms. No number of replicas makes a model faster."),
]


def check_replicas(replicas_for: Callable[..., Any]) -> None:
    for objective, peak, right, why in CASES:
        if (said := result_of(replicas_for, list(CURVE), objective, peak)) != right:
            raise Wrong(
                f"For the curve {CURVE}, an SLO of {objective} ms and a peak of {peak}, it "
                f"returned {said!r}, and should return {right}.\n{why}"
            )


EXERCISES = {
    "safe-values": FolderExercise(
        "deploy/exercises/values",
        check_values,
        hints=[
            "deploy/triton/values.yaml lists every setting, with a comment. There are five faults.",
            "One name is mistyped. One time is shorter than the load, and one than a request. The "
            "other two are what the updates above needed.",
        ],
        answer=[
            Edit("values.yaml", "replica: 3", "replicas: 3"),
            Edit("values.yaml", "startupSeconds: 120", "startupSeconds: 480"),
            Edit("values.yaml", "  seconds: 0", "  seconds: 10"),
            Edit("values.yaml", "exitTimeoutSeconds: 30", "exitTimeoutSeconds: 60"),
            Edit("values.yaml", "enabled: false", "enabled: true"),
        ],
    ),
    "replicas-for": CellExercise(
        check_replicas,
        hints=[
            "First keep the points whose p95 is within the SLO. The capacity is the highest "
            "throughput among them, which need not be the last.",
            "math.ceil(peak / (0.8 * capacity)) replicas carry the load. Then add one.",
        ],
        answer="""\
def replicas_for(curve: list[tuple[float, float]], objective_ms: float, peak: float) -> int | None:
    import math

    within = [per_second for per_second, p95_ms in curve if p95_ms <= objective_ms]
    return math.ceil(peak / (0.8 * max(within))) + 1 if within else None
""",
    ),
}
