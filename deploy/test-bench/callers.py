"""Calls a model in three ways at once, and counts what fails.

    python3 callers.py SERVICE REQUEST.json

The model has the file's name. It stops at the first line on standard input, or after --seconds.
"""

import argparse
import json
import random
import select
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import tritonclient.grpc as grpcclient
from tritonclient.utils import triton_to_np_dtype

Call = Callable[[], object]
TIMEOUT = 30


def http_caller(host: str, model: str, request: Any, keep: bool) -> Call:
    connection = HTTPConnection(host, 8000, timeout=TIMEOUT)  # it reconnects after a close

    def call() -> None:
        try:
            connection.request("POST", f"/v2/models/{model}/infer", json.dumps(request).encode())
            response = connection.getresponse()
            response.read()
            if response.status != 200:
                raise RuntimeError(f"HTTP status {response.status}")
        except Exception:
            connection.close()
            raise
        if not keep:
            connection.close()

    return call


def grpc_caller(host: str, model: str, request: Any) -> Call:
    client, inputs = grpcclient.InferenceServerClient(f"{host}:8001"), []
    for each in request["inputs"]:
        array = np.array(each["data"], triton_to_np_dtype(each["datatype"])).reshape(each["shape"])
        tensor = grpcclient.InferInput(each["name"], each["shape"], each["datatype"])
        inputs.append(tensor.set_data_from_numpy(array))
    return lambda: client.infer(model, inputs, client_timeout=TIMEOUT)


def keep_calling(call: Call, pause: float, stop: Event) -> list[float | str]:
    """Each call's milliseconds, or its error. Nothing is tried again."""
    outcomes: list[float | str] = []
    while not stop.wait(pause * random.uniform(0.5, 1.5)):
        began = time.monotonic()
        try:
            call()
            outcomes.append((time.monotonic() - began) * 1000)
        except Exception as error:
            outcomes.append(str(error)[:100])
            time.sleep(0.05)  # a refusal is quick, and would be counted thousands of times
    return outcomes


def summary(kind: str, outcomes: list[float | str], seconds: float) -> dict[str, Any]:
    times = [each for each in outcomes if isinstance(each, float)]
    errors = Counter(each for each in outcomes if isinstance(each, str))
    return {
        "callers": kind,
        "sent": len(outcomes),
        "failed": errors.total(),
        "per second": round(len(times) / seconds, 1),
        "p95 ms": round(float(np.percentile(times, 95))) if times else None,
        "usual error": errors.most_common(1)[0][0] if errors else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("service")
    parser.add_argument("request", type=Path)
    parser.add_argument("--each", type=int, default=1, help="callers of each kind")
    parser.add_argument("--pause", type=float, default=0.1, help="mean seconds between calls")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--grpc-only", action="store_true")
    options = parser.parse_args()
    target = (options.service, options.request.stem, json.loads(options.request.read_bytes()))
    kinds = {"gRPC, one channel": [grpc_caller(*target)] * options.each}
    if not options.grpc_only:
        for kind, keep in [("HTTP, kept connection", True), ("HTTP, new connections", False)]:
            kinds[kind] = [http_caller(*target, keep) for _ in range(options.each)]

    stop, began = Event(), time.monotonic()
    with ThreadPoolExecutor(3 * options.each) as pool:
        jobs = {
            kind: [pool.submit(keep_calling, call, options.pause, stop) for call in calls]
            for kind, calls in kinds.items()
        }
        print("Calling", flush=True)
        if select.select([sys.stdin], [], [], options.seconds)[0] and not sys.stdin.readline():
            stop.wait(began + options.seconds - time.monotonic())  # there is no input: run on
        stop.set()
    seconds = time.monotonic() - began
    outcomes = {kind: [x for job in each for x in job.result()] for kind, each in jobs.items()}
    print(json.dumps([summary(kind, each, seconds) for kind, each in outcomes.items()]))


if __name__ == "__main__":
    main()
