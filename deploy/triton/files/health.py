"""Exits with 0 if each model answers a real request. Usage: python3 health.py [MODEL...]

/v2/health/ready is not enough: a model whose process has died or hangs can still count as ready.
With no MODEL, it asks every loaded model. It needs nothing but Python.
"""

import json
import math
import os
import random
import re
import sys
import time
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import quote

PORT = int(os.environ.get("HEALTH_PORT", "8000"))
SECONDS = float(os.environ.get("HEALTH_SECONDS", "5"))  # for each model
# MODEL.json is a request as curl would send it. MODEL.bin has its binary tensors, if any.
FOLDERS = [Path(__file__).parent, Path("/health")]


class Unhealthy(Exception):
    pass


def send(path: str, body: bytes | None = None, tail: bytes = b"") -> HTTPResponse:
    connection = HTTPConnection("127.0.0.1", PORT, timeout=SECONDS)
    headers = {"Inference-Header-Content-Length": str(len(body))} if body and tail else {}
    connection.request("POST" if body else "GET", path, body and body + tail, headers)
    return connection.getresponse()


def read(path: str) -> Any:
    response = send(path)
    if response.status != 200:
        raise Unhealthy(response.read().decode(errors="replace"))
    return json.load(response)


def loaded_models() -> list[str]:
    return sorted({version["name"] for version in read("/v2/models/stats")["model_stats"]})


def answered(url: str) -> int:
    versions = read(f"{url}/stats")["model_stats"]
    return sum(version["inference_stats"]["success"]["count"] for version in versions)


def saved_request(model: str) -> tuple[dict[str, Any], bytes] | None:
    for folder in FOLDERS:
        request, tensors = folder / f"{model}.json", folder / f"{model}.bin"
        if request.exists():
            return json.loads(
                request.read_bytes()
            ), tensors.read_bytes() if tensors.exists() else b""
    return None


def made_up_request(config: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    """Zeros, or a word, in the smallest shapes that the config allows."""
    inputs, tail = [], b""
    for tensor in (each for each in config["input"] if not each.get("optional")):
        kind = tensor["data_type"].removeprefix("TYPE_").replace("STRING", "BYTES")
        shape = [1] * (config["max_batch_size"] > 0) + [abs(size) for size in tensor["dims"]]
        entry, count = {"name": tensor["name"], "datatype": kind, "shape": shape}, math.prod(shape)
        if kind in ("FP16", "BF16"):  # JSON cannot carry these
            entry["parameters"] = {"binary_data_size": 2 * count}
            tail += bytes(2 * count)
        else:
            entry["data"] = [{"BYTES": "Hello.", "BOOL": False}.get(kind, 0)] * count
        inputs.append(entry)
    return {"inputs": inputs}, tail


def ask(url: str, config: dict[str, Any], request: dict[str, Any], tail: bytes) -> tuple[int, str]:
    """The status, and the text of an error."""
    # A sequence of one request, for a model that needs one. The others ignore it.
    number = random.randrange(2**30, 2**31)
    as_text = re.search(r"CORRID[^}]*TYPE_STRING", json.dumps(config))
    sequence = {"sequence_id": str(number) if as_text else number}
    sequence |= {"sequence_start": True, "sequence_end": True}
    if not config.get("model_transaction_policy", {}).get("decoupled"):
        options = sequence | {"binary_data_output": True} | request.get("parameters", {})
        body = json.dumps(request | {"parameters": options}).encode()
        response = send(f"{url}/infer", body, tail)
        return response.status, response.read().decode(errors="replace")
    # Over HTTP, a decoupled model takes only this. We hang up after its first response.
    flat = {each["name"]: each.get("data") for each in request["inputs"]}
    response = send(f"{url}/generate_stream", json.dumps(flat | sequence).encode())
    first = response.readline().decode(errors="replace")
    return 500 if first.startswith('data: {"error"') else response.status, first


def check(model: str) -> None:
    url = f"/v2/models/{quote(model)}"
    config, before = read(f"{url}/config"), answered(url)
    saved, deadline = saved_request(model), time.monotonic() + SECONDS
    try:
        status, text = ask(url, config, *(saved or made_up_request(config)))
    except TimeoutError:
        status, text = 503, f"no answer in {SECONDS:g} s"
    if status == 503:
        # Busy is not dead. To restart a server that is answering others would add to the overload.
        while answered(url) == before:
            if time.monotonic() > deadline:
                raise Unhealthy(f"{text}, and nobody else was answered")
            time.sleep(0.2)
    # A made-up request may be nonsense to the model, so even its refusal is a sign of life.
    elif status != 200 and (saved or "is not healthy" in text):
        raise Unhealthy(f"status {status}: {text[:500]}")


def main() -> None:
    model = "Triton"
    try:
        models = sys.argv[1:] or loaded_models()
        if not models:
            raise Unhealthy("it has no model")
        for model in models:
            check(model)
    except (Unhealthy, OSError, HTTPException, ValueError) as problem:
        sys.exit(f"{model} is unhealthy: {problem}")
    print("Answered:", *models)


if __name__ == "__main__":
    main()
