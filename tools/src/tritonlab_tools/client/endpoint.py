"""Where a model can be called."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A model's name and its server's addresses, as HOST:PORT, the form `tritonclient` takes."""

    name: str
    http: str
    grpc: str

    @property
    def metrics(self) -> str:
        """Two ports above HTTP, where the embedded server and a default Triton both have them."""
        host, _, port = self.http.rpartition(":")
        return f"{host}:{int(port) + 2}"

    def __repr__(self) -> str:
        return f"{self.name} is ready: HTTP on {self.http}, gRPC on {self.grpc}"
