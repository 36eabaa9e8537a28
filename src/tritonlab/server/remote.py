"""Attach to a Triton that someone else runs: the main one, or an engine's."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import requests

from tritonlab import LabError
from tritonlab.server.network import LOOPBACK
from tritonlab_tools.client.addresses import bypass_proxy, parse_address
from tritonlab_tools.client.endpoint import Endpoint
from tritonlab_tools.repository import parameters

# The variables that hold their addresses.
MAIN, FT, TRTLLM, VLLM = "TRITON_URL", "TRITON_FT_URL", "TRITON_TRTLLM_URL", "TRITON_VLLM_URL"


def shared_url(variable: str = MAIN) -> str:
    return os.environ.get(variable, "").strip()


def _addresses(url: str, variable: str) -> tuple[str, str]:
    host, port = parse_address(variable, url)
    grpc_host, grpc_port = host, port + 1
    grpc_variable = variable.replace("_URL", "_GRPC_URL")
    if grpc_url := os.environ.get(grpc_variable):
        grpc_host, grpc_port = parse_address(grpc_variable, grpc_url)
    return f"{host}:{port}", f"{grpc_host}:{grpc_port}"


def shared_endpoint(
    model: str, address: str, variables: Sequence[str] = (MAIN, FT, TRTLLM, VLLM)
) -> Endpoint | None:
    """`model` on a shared server, if `address` is one of such a server's two."""
    for variable in filter(shared_url, variables):
        addresses = _addresses(shared_url(variable), variable)
        given, *known = (
            text.lower().removeprefix("http://").replace("localhost:", f"{LOOPBACK}:")
            for text in (address, *addresses)
        )
        if given in known:
            return Endpoint(model, *addresses)
    return None


class RemoteServer:
    """Only ever reads from the server: nothing here loads, unloads or stops anything."""

    def __init__(self, url: str, variable: str = MAIN) -> None:
        self._variable = variable
        self.http, self.grpc = _addresses(url, variable)
        for address in (self.http, self.grpc):
            bypass_proxy(address.rpartition(":")[0].strip("[]"))
        self.version()

    def serves(self, model: str) -> bool:
        return self._get(f"/models/{quote(model)}/config") is not None

    def version(self) -> str:
        """Asks the server, so it raises if the server is gone."""
        about = self._get("") or {}
        if "version" not in about:
            raise self._unreachable("what answers there is not Triton")
        return str(about["version"])

    def endpoint(
        self, model: str, expected_config: dict[str, Any] | None = None, keys: Sequence[str] = ()
    ) -> Endpoint:
        """The model's address, if it has the scheduling of `expected_config`, and its `keys`."""
        live = self._get(f"/models/{quote(model)}/config")
        if live is None:
            raise LabError(
                f"The Triton at {self.http} does not serve {model!r}. "
                f"Have it loaded there, or unset {self._variable} to use a server of your own."
            )
        found, needed = _describe(live, keys), _describe(expected_config or live, keys)
        if found != needed:
            raise LabError(
                f"The Triton at {self.http} serves {model!r} with {found}, but this lesson needs "
                f"{needed}. Have it started by `tritonlab share`, which serves both, or unset "
                "TRITON_URL to use a server of your own."
            )
        return Endpoint(model, self.http, self.grpc, partial(self._find_metrics, model))

    def _find_metrics(self, model: str) -> str:
        variable = self._variable.replace("_URL", "_METRICS_URL")
        if chosen := shared_url(variable):
            host, port = parse_address(variable, chosen)
            bypass_proxy(host.strip("[]"))
        else:
            host, http_port = parse_address(self._variable, self.http)
            port = http_port + 2
        # Behind a tunnel or a port mapping, that port may be closed, or another server's.
        with contextlib.suppress(requests.RequestException):
            if f'model="{model}"' in requests.get(f"http://{host}:{port}/metrics", timeout=5).text:
                return f"{host}:{port}"
        raise LabError(
            f"Found no metrics of {model} at {host}:{port}. Set {variable} to the HOST:PORT of "
            "that Triton's metrics (port 8002 by default)."
        )

    def _get(self, path: str) -> dict[str, Any] | None:
        try:
            response = requests.get(f"http://{self.http}/v2{path}", timeout=5)
            return dict(response.json()) if response.ok else None
        except (ValueError, TypeError):
            return None
        except requests.RequestException:
            raise self._unreachable("nothing answers HTTP there") from None

    def _unreachable(self, reason: str) -> LabError:
        return LabError(
            f"{self._variable} names {self.http}, but {reason}. In a class, tell the instructor. "
            f"Give Triton's HTTP port (8000 by default), or unset {self._variable} to use a "
            "server of your own."
        )


def _describe(config: dict[str, Any], keys: Sequence[str]) -> str:
    # Triton does not report its config name, so compare what the names stand for.
    batcher = "on" if "dynamic_batching" in config else "off"
    versions = config.get("version_policy", {}).get("specific", {}).get("versions", ["latest"])
    return (
        f"max_batch_size {config.get('max_batch_size', 0)}, the batcher {batcher} "
        f"and version {', '.join(map(str, versions))}"
    ) + "".join(f", {key}={parameters(config).get(key, 'unset')}" for key in keys)
