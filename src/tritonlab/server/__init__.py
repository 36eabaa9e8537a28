"""Start, stop or attach to a real Triton server."""

from tritonlab.errors import LoadError
from tritonlab.server.embedded import EmbeddedServer
from tritonlab.server.endpoint import Endpoint

__all__ = ["EmbeddedServer", "Endpoint", "LoadError"]
