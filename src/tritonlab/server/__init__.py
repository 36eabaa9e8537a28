"""Start, stop or attach to a real Triton server."""

from tritonlab.server.embedded import EmbeddedServer
from tritonlab_tools.client.endpoint import Endpoint
from tritonlab_tools.errors import LoadError

__all__ = ["EmbeddedServer", "Endpoint", "LoadError"]
