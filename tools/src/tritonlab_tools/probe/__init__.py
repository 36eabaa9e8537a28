"""Test a live model from sample requests."""

import math
from pathlib import Path

from tritonlab_tools.client.endpoint import Endpoint
from tritonlab_tools.errors import LabError
from tritonlab_tools.probe.checks import run_checks
from tritonlab_tools.probe.report import Report
from tritonlab_tools.probe.samples import choose_samples
from tritonlab_tools.probe.target import Target
from tritonlab_tools.probe.trial import Trial


def probe(
    model: Endpoint | str,
    input_data: str | Path,
    *,
    url: str = "localhost:8001",
    tolerance: float = 0,
    timeout: float | None = None,
) -> Report:
    """`model` is an Endpoint, or a name on the server whose gRPC address is `url`."""
    if not 0 <= tolerance < math.inf:
        raise LabError(f"The tolerance is {tolerance}. Give 0 for exact answers, or such as 0.001.")
    if timeout is not None and not 0 < timeout <= 3600:
        raise LabError(f"The timeout is {timeout}. Give seconds, above 0 and up to 3,600.")
    name, address = (model.name, model.grpc) if isinstance(model, Endpoint) else (model, url)
    target = Target(name, address, timeout)
    return run_checks(Trial(target, choose_samples(input_data, target.config), tolerance))
