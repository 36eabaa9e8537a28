"""`tritonlab openai`."""

import contextlib
import socket

import uvicorn

from tritonlab import LabError, material
from tritonlab.bench.suites.own_model import serving
from tritonlab.cli import foreground
from tritonlab.course.workspace import open_workspace
from tritonlab.gateway import COURSE_TOKENIZER, KEY_VARIABLE, access
from tritonlab.gateway.app import make_app
from tritonlab.gateway.prompts import Prompts
from tritonlab.gateway.triton import TritonModel
from tritonlab.server import network
from tritonlab.weights.tracks import load_track
from tritonlab_tools.client.addresses import bypass_proxy, parse_address

USUAL_PORT = 9000  # as NVIDIA's frontend has
# The course's models that take text, with their repositories and config names.
COURSE_MODELS = {
    "tensorrt_llm_bls": (material.LLM_REPOSITORY, "cpu"),
    "ensemble": (material.LLM_REPOSITORY, "cpu"),
    "llama_cpp": (material.LLAMA_CPP_REPOSITORY, None),
}


def serve_openai(
    name: str,
    url: str | None,
    tokenizer: str | None,
    context: int | None,
    host: str,
    port: int | None,
) -> None:
    key = access.read_key(host)
    if url is not None and not tokenizer:
        raise LabError(
            "Name the model's tokenizer too, for its chat template: --tokenizer HUB_ID or FOLDER. "
            f"The course's LLMs have {COURSE_TOKENIZER}."
        )
    if port is None:
        port = USUAL_PORT if network.is_free(USUAL_PORT) else 0
    foreground.stop_on_signals()
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        listener = stack.enter_context(access.listen(host, port))
        triton_host, triton_port = parse_address(
            "--url", _start(name, stack) if url is None else url
        )
        bypass_proxy(triton_host.strip("[]"))
        model = TritonModel(name, f"{triton_host}:{triton_port}")
        app = make_app(model, Prompts(tokenizer or COURSE_TOKENIZER, context), key)
        needed = f"The key is in {KEY_VARIABLE}" if key else "Any API key will do"
        print(f"{name} is at {_base_url(listener)} for OpenAI's clients.", flush=True)
        print(f"{needed}. Ctrl-C stops the server.", flush=True)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3, ws="none")
        uvicorn.Server(config).run([listener])


def _start(name: str, stack: contextlib.ExitStack) -> str:
    if name not in COURSE_MODELS:
        raise LabError(
            f"The course has no LLM {name!r}. It has {', '.join(COURSE_MODELS)}. For another, "
            "start Triton first, and give its gRPC address as --url."
        )
    models, config_name = COURSE_MODELS[name]
    print(f"Loading {name}...", flush=True)
    server = stack.enter_context(
        serving(open_workspace() / models, name, config_name, load_track("cpu"))
    )
    print(f"{server.endpoint(name)}\nTriton's metrics are on {server.metrics}.")
    return server.grpc


def _base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
