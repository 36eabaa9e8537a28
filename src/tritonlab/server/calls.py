"""Requests for checks and benchmarks. Lessons write their `tritonclient` calls in full."""

import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tritonclient.grpc as grpcclient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tritonlab.server.endpoint import Endpoint

# Each input's name, and its text or bytes: one value, or nested lists in the tensor's shape.
# Numbers come as a NumPy array.
Request = Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    """Outputs as nested lists, with text decoded; or the gRPC status and message of an error."""

    outputs: dict[str, Any] = field(default_factory=dict)
    status: str = "OK"
    message: str = ""
    datatypes: dict[str, str] = field(default_factory=dict)


def call(model: Endpoint, request: Request, timeout: float = 60) -> Reply:
    inputs = []
    for name, value in request.items():
        rows = value if isinstance(value, np.ndarray) else np.array(value, dtype=object, ndmin=1)
        tensor = grpcclient.InferInput(name, rows.shape, np_to_triton_dtype(rows.dtype))
        inputs.append(tensor.set_data_from_numpy(rows))
    with grpcclient.InferenceServerClient(model.grpc) as client:
        try:
            result = client.infer(model.name, inputs, client_timeout=timeout)
        except InferenceServerException as error:
            return Reply(status=error.status().removeprefix("StatusCode."), message=error.message())
    datatypes = {output.name: output.datatype for output in result.get_response().outputs}
    outputs = {name: _decoded(result.as_numpy(name).tolist()) for name in datatypes}
    return Reply(outputs, datatypes=datatypes)


def call_together(
    model: Endpoint,
    requests: Sequence[Request],
    callers: int | None = None,
    timeout: float = 60,
    total_timeout: float = math.inf,
) -> list[Reply]:
    """Send all at once, or `callers` at a time, so that they can share a batch."""
    deadline = time.monotonic() + total_timeout

    def send(request: Request) -> Reply:
        if (left := deadline - time.monotonic()) <= 0:
            return Reply(status="DEADLINE_EXCEEDED", message="Deadline Exceeded")
        return call(model, request, min(timeout, left))

    with ThreadPoolExecutor(callers or len(requests)) as pool:
        return list(pool.map(send, requests))


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return value.decode("utf-8", errors="backslashreplace") if isinstance(value, bytes) else value
