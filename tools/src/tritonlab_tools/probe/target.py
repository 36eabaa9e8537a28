"""The model under test: its config, its counters, and calls that all have a deadline."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from tritonclient.grpc import InferenceServerClient as Client
from tritonclient.utils import InferenceServerException

from tritonlab_tools.client import calls
from tritonlab_tools.client.addresses import bypass_proxy, parse_address
from tritonlab_tools.client.calls import Reply, Request
from tritonlab_tools.client.endpoint import Endpoint
from tritonlab_tools.errors import LabError

FIRST_SECONDS, LEAST_SECONDS, ASK_SECONDS = 60, 10, 5
LATE = "DEADLINE_EXCEEDED"


class Target:
    def __init__(self, name: str, url: str, timeout: float | None) -> None:
        host, port = parse_address("The URL", url)
        bypass_proxy(host.strip("[]"))
        self.name, self.url = name, f"{host}:{port}"
        self._endpoint = Endpoint(name, "", self.url)
        self._timeout, self._slowest = timeout, 0.0
        self.config: Any = self._ask(Client.get_model_config).config
        if self.config.HasField("sequence_batching"):
            raise LabError(
                f"{name} keeps state between a sequence's requests, so its answers are meant to "
                "differ. The probe cannot judge it: test it with whole sequences."
            )
        self.streams: bool = self.config.model_transaction_policy.decoupled
        self.max_rows: int = self.config.max_batch_size
        self.batches: bool = self.config.HasField("dynamic_batching") and self.max_rows > 1

    def send(self, requests: Sequence[Request], learn: bool = False) -> list[Reply]:
        """All at once. With `learn`, the time that it takes sets the later deadlines."""
        from_speed = LEAST_SECONDS + 5 * self._slowest * sum(map(self.rows, requests))
        seconds = self._timeout or (FIRST_SECONDS if learn else from_speed)
        started = time.monotonic()
        if self.streams:
            with ThreadPoolExecutor(len(requests)) as pool:
                streams = pool.map(partial(calls.drain, self._endpoint, timeout=seconds), requests)
                replies = list(map(_joined, streams))
        else:
            replies = calls.burst(self._endpoint, requests, seconds)
        if learn and replies[0].status == "OK":
            self._slowest = max(self._slowest, time.monotonic() - started)
        return replies

    def rows(self, request: Request) -> int:
        return len(next(iter(request.values()))) if self.max_rows else 1

    def counts(self) -> tuple[int, int]:
        """The rows that it has answered, and its executions."""
        time.sleep(0.1)  # Triton counts an execution just after it has answered
        versions = self._ask(Client.get_inference_statistics).model_stats
        return sum(v.inference_count for v in versions), sum(v.execution_count for v in versions)

    def _ask(self, question: Callable[..., Any]) -> Any:
        try:
            with Client(self.url) as client:
                return question(client, self.name, client_timeout=ASK_SECONDS)
        except InferenceServerException as error:
            if "unknown model" in error.message() or "restricted" in error.message():
                raise LabError(f"{error.message()}. Check the name, and that it loaded.") from None
            raise LabError(
                f"No Triton answers gRPC at {self.url}. Give its gRPC port, which is 8001 by "
                "default, and check that it is running."
            ) from None


def _joined(stream: list[Reply]) -> Reply:
    """Each output of a stream becomes the list of its values."""
    if failed := next((reply for reply in stream if reply.status != "OK"), None):
        return stream[-1] if stream[-1].status == LATE else failed
    types = {name: kind for reply in stream for name, kind in reply.datatypes.items()}
    outputs = {n: [reply.outputs[n] for reply in stream if n in reply.outputs] for n in types}
    return Reply(outputs, datatypes=types)
