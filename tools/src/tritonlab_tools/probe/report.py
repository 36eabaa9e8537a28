"""What the probe found, and a script that shows a fault again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tritonlab_tools.client.calls import Reply
from tritonlab_tools.findings import printable
from tritonlab_tools.probe.target import Target
from tritonlab_tools.samples.tensors import Sample

Status = Literal["passed", "FAILED", "warning", "skipped"]
MAX_SHOWN, MAX_NUMBERS, MAX_TEXT = 200, 2000, 20_000
# A gRPC stream, because that suits decoupled models and ordinary ones alike.
_SCRIPT = """\
import numpy as np, tritonclient.grpc as grpc
{floats}from tritonclient.utils import np_to_triton_dtype as kind

def show(result, error):
    r = result and result.get_response()
    print(error or (r.id, {{o.name: result.as_numpy(o.name).tolist() for o in r.outputs}}))

def send(*requests):  # all at once
    with grpc.InferenceServerClient({url!r}) as client:
        client.start_stream(show, stream_timeout=30)
        for number, arrays in enumerate(requests, start=1):
            inputs = [grpc.InferInput(n, a.shape, kind(a.dtype)).set_data_from_numpy(a)
                      for n, a in arrays.items()]
            client.async_stream_infer({name!r}, inputs, request_id=f"request {{number}}")

"""


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str = ""
    reproduction: str = ""  # a Python script

    def __str__(self) -> str:
        lines = (printable(line, f"\n{'':9}") for line in self.detail.split("\n") if line)
        return f"{self.status:8} {self.name}{''.join(lines)}"


@dataclass(frozen=True, repr=False)
class Report:
    model: str
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.status != "FAILED" for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = printable(f"{self.model} {'passed' if self.passed else 'FAILED'} the probe.")
        failed = [check for check in self.checks if check.reproduction]
        shown = min(failed, key=lambda check: "another caller" not in check.name, default=None)
        script = [f"\n# To see it again ({shown.name}):\n{shown.reproduction}\n"] if shown else []
        return "\n".join([*map(str, self.checks), *script, verdict])


def brief(given: Sample | Reply) -> str:
    if not isinstance(given, Reply):
        return _short(str({name: array.tolist() for name, array in given.items()}))
    if given.status == "OK":
        return _short(str(given.outputs))
    cause = re.sub("^Failed to process the request.*?, message: ", "", given.message)
    frame = re.search(r"/([^/\n]+/\d+/[^/\n]+\.py)\((\d+)\)", cause)  # the innermost in a model
    return _short(f"{given.status}: {cause}") + (
        f" (in {frame[1]}, line {frame[2]})" if frame else ""
    )


def _short(text: str) -> str:
    text = text.partition("\n")[0]
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def script(target: Target, *steps: Sequence[Sample]) -> str:
    """The requests of a step are sent at once. Only repr() puts anyone's text in here."""
    sent = [array for step in steps for request in step for array in request.values()]
    texts = (text for array in sent if array.dtype == object for text in array.flat)
    if sum(array.size for array in sent) > MAX_NUMBERS or sum(map(len, texts)) > MAX_TEXT:
        return "# The requests are too large to print. Run the probe on smaller samples."
    lines = []
    for step in steps:
        lines.append("send(")
        for request in step:
            arrays = (
                f"{n!r}: np.array({a.tolist()!r}, {a.dtype.name!r})" for n, a in request.items()
            )
            lines.append(f"    {{{', '.join(arrays)}}},")
        lines.append(")")
    floats = "from numpy import inf, nan\n" if any(a.dtype.kind == "f" for a in sent) else ""
    return _SCRIPT.format(floats=floats, url=target.url, name=target.name) + "\n".join(lines)
