"""Whether a shared Triton answers for each model, and guards its controls."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import requests

from tritonlab import LabError
from tritonlab.classroom.findings import FAIL, OK, Finding
from tritonlab.classroom.room import Room
from tritonlab.server import Endpoint, live
from tritonlab.server.remote import RemoteServer
from tritonlab.sharing import variants
from tritonlab.weights.tracks import load_track
from tritonlab_tools.client.calls import call
from tritonlab_tools.repository import parameters

_SENTENCES = {"eng": "The house is small.", "deu": "Das Haus ist sehr klein."}


def check_server(room: Room) -> Iterator[Finding]:
    try:
        server = RemoteServer(room.triton_url)
    except LabError:
        yield Finding(FAIL, "Triton", f"nothing answers at {room.triton_url}. Run `class up`.")
        return
    config_name = variants.config_or_none(room.settings.config_name)
    for name in variants.plan(load_track(room.settings.track), config_name):
        yield check_model(Endpoint(name, server.http, server.grpc))
    if requests.post(f"http://{server.http}/v2/repository/index", timeout=30).ok:
        detail = "anyone can load code on the shared Triton. Start it with `share` or compose."
        yield Finding(FAIL, "key", detail)
    else:
        yield Finding(OK, "key", "the shared Triton refuses its controls without it")


def check_model(model: Endpoint) -> Finding:
    """A real request, because a crashed model still passes its health check."""
    advice = "Run `class down`, then `class up`."
    try:
        config = live.config(model)
    except LabError:
        return Finding(FAIL, model.name, f"it is not loaded. {advice}")
    request = _sample_request(config)
    reply = call(model, request)
    if reply.status != "OK":
        return Finding(FAIL, model.name, f"{reply.message.strip()} {advice}")
    sent = request[config["input"][0]["name"]].item()
    answer = np.array(reply.outputs[config["output"][0]["name"]], dtype=object).squeeze().tolist()
    return Finding(OK if answer else FAIL, model.name, f"{sent} -> {answer!r}")


def _sample_request(config: dict[str, Any]) -> dict[str, Any]:
    if config["input"][0]["name"] == "input_ids":
        one = np.ones((1, 1), np.uint32)
        return dict.fromkeys(("input_ids", "input_lengths", "request_output_len"), one)
    settings = parameters(config)
    into_english = settings.get("target_languages") == "eng" or "translator" in settings
    source, target = ("deu", "eng") if into_english else ("eng", "deu")
    values = {"INPUT_TEXT": _SENTENCES[source], "SRC_LANG": source, "TGT_LANG": target}
    shape = (1, 1) if config["max_batch_size"] else (1,)
    names = [tensor["name"] for tensor in config["input"] if tensor["name"] in values]
    return {name: np.full(shape, values[name], dtype=object) for name in names}
