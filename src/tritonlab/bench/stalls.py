"""Notice a perf_analyzer that waits for answers that have already come.

It starts to send before it starts to count. On a busy machine a quick model can answer in
between, and then the count never reaches --request-count. Its OpenAI client now and then misses
the end of a stream, with the same result.
"""

from urllib.parse import quote

import psutil
import requests
import tritonclient.grpc
from tritonclient.utils import InferenceServerException

from tritonlab.bench.flags import Flags

LOOK_EVERY_SECONDS = 5
IDLE_CPU_SECONDS = 0.05


class Stalled(Exception):
    pass


class StallWatch:
    """Make it before perf_analyzer starts."""

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._at_start = self._answered = _answered(flags) if flags.countable else None
        self._cpu_seconds, self._was_connected = 0.0, True

    def look(self, process: psutil.Process) -> None:
        """Raises if every request was answered by the last look, and nothing has happened since."""
        if self._flags.openai:  # no counters there, but a server closes a connection that is idle
            connected = any(c.status == psutil.CONN_ESTABLISHED for c in process.net_connections())
            if not (connected or self._was_connected):
                raise Stalled
            self._was_connected = connected
        if self._at_start is None or self._flags.requests is None:
            return
        answered, cpu_seconds = _answered(self._flags), sum(process.cpu_times()[:2])
        idle = answered == self._answered and cpu_seconds - self._cpu_seconds < IDLE_CPU_SECONDS
        if idle and (answered or 0) - self._at_start >= self._flags.requests:
            raise Stalled
        self._answered, self._cpu_seconds = answered, cpu_seconds


def _answered(flags: Flags) -> int | None:
    """None if the server does not say. If it is down, perf_analyzer will tell."""
    try:
        if flags.grpc:
            with tritonclient.grpc.InferenceServerClient(flags.address) as client:
                stats = client.get_inference_statistics(flags.model, as_json=True, client_timeout=5)
        else:
            url = f"http://{flags.address}/v2/models/{quote(flags.model)}/stats"
            stats = requests.get(url, timeout=5).json()
        successes = (version["inference_stats"]["success"] for version in stats["model_stats"])
        return sum(int(success.get("count", 0)) for success in successes)
    except (InferenceServerException, requests.RequestException, KeyError):
        return None
