"""Check the flags that a user adds to tritonserver's command line."""

import re
from collections.abc import Sequence

from tritonlab import LabError
from tritonlab.server.binaries import STAND_INS

_LOOPBACK_ONLY = "This Triton listens on 127.0.0.1 only. From another machine, use an SSH tunnel."
_PORTS = "Give --http-port before the --. gRPC and metrics take the next two."
# Each would be overridden, or would undo what the wheel's server needs.
_REFUSED = {
    r"--(http|grpc|metrics)-address(?![= ]127\.0\.0\.1\b)": _LOOPBACK_ONLY,
    r"--allow-(sagemaker|vertex-ai)": _LOOPBACK_ONLY,
    r"--backend-directory": "This Triton has its own backends. For others, use NVIDIA's image.",
    rf"--backend-config[= ](({'|'.join(STAND_INS)}),|default-max-batch-size)": (
        "The stand-ins for NVIDIA's backends take no flags. Set that in the model's config."
    ),
}
_SET_BY_SERVE = {
    r"--(http|grpc|metrics)-port": _PORTS,
    r"--model-(repository|store)": "Name the repository before the --.",
    r"--model-config-name": "Give --config-name before the --.",
    r"--load-model": "Give --model before the --.",
    r"--model-control-mode": "The mode is always explicit. Load changes through Triton's API.",
}


def check_flags(flags: Sequence[str]) -> None:
    """For those after the -- of `./lab serve`."""
    _refuse(flags, _REFUSED | _SET_BY_SERVE)


def check_terminal_flags(flags: Sequence[str]) -> None:
    _refuse(flags, _REFUSED)


def _refuse(flags: Sequence[str], refused: dict[str, str]) -> None:
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        for pattern, advice in refused.items():
            if found := re.match(pattern, f"{flag} {following}"):
                raise LabError(f"{found[0].rstrip(',')} cannot be passed on. {advice}")
