"""Free ports on loopback."""

import random
import socket

from tritonlab import LabError

LOOPBACK = "127.0.0.1"


def is_free(port: int, address: str = LOOPBACK) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as Triton binds
        try:
            probe.bind((address, port))
        except OSError:
            return False
    return True


def free_http_port() -> int:
    """A port N with N+1 and N+2 free too, below the range that outgoing connections use."""
    for _ in range(100):
        # Not the shared generator: kernels that set the same seed would pick the same ports.
        port = random.SystemRandom().randrange(10_000, 32_000, 10)
        if all(is_free(port + offset) for offset in range(3)):
            return port
    raise LabError("Found no free ports between 10000 and 32000. Stop some servers and try again.")


def require_free(http_port: int) -> None:
    if not 1024 <= http_port <= 65533:
        raise LabError(f"Port {http_port} cannot be used. Choose one from 1024 to 65533.")
    for offset, use in enumerate(["HTTP", "gRPC", "metrics"]):
        if not is_free(http_port + offset):
            raise LabError(
                f"Port {http_port + offset}, wanted for {use}, is in use. Stop the program that "
                "has it, or choose another HTTP port; gRPC and metrics take the next two."
            )
