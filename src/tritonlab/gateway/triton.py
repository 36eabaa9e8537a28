"""The model behind the gateway, called over a gRPC stream."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Any

import grpc  # type: ignore[import-untyped]
import numpy as np
import tritonclient.grpc.aio as grpcclient
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from tritonlab import LabError
from tritonlab.gateway import errors
from tritonlab.gateway.dialects import COUNTS, TensorRtLlm, Vllm

TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class Piece:
    """One response. What the model does not report is None."""

    text: str
    tokens: int | None
    prompt_tokens: int | None
    finish_reason: str | None


class TritonModel:
    def __init__(self, name: str, url: str) -> None:
        self.name, self._url = name, url
        config = _read_config(name, url)
        self.inputs = {tensor["name"]: tensor["data_type"] for tensor in config.get("input", [])}
        self.dialect = Vllm() if "sampling_parameters" in self.inputs else TensorRtLlm()
        self.counts_tokens = set(COUNTS) <= set(self.inputs)
        self.decoupled = config.get("model_transaction_policy", {}).get("decoupled", False)
        self._shape = [1, 1] if config.get("max_batch_size") else [1]
        steps = config.get("ensemble_scheduling", {}).get("step", [])
        self._engines = [s["model_name"] for s in steps if "input_ids" in s.get("input_map", {})]
        self._stopping: set[asyncio.Task[None]] = set()
        self._require_text_tensors(config)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # By default gRPC waits up to two minutes before it tries a restarted Triton again.
        options = [("grpc.max_reconnect_backoff_ms", 1000)]
        async with grpcclient.InferenceServerClient(self._url, channel_args=options) as client:
            self._client = client
            yield

    async def require_ready(self) -> None:
        try:
            if not await self._client.is_model_ready(self.name, client_timeout=TIMEOUT_SECONDS):
                raise errors.unavailable("it is not loaded")
        except InferenceServerException:
            raise errors.unavailable("the server does not answer") from None

    async def generate(self, request_id: str, values: dict[str, Any]) -> AsyncGenerator[Piece]:
        """Closing this early cancels the request. Raises InferenceServerException or ApiError."""
        inputs = [_tensor(n, self.inputs[n], self._shape, value) for n, value in values.items()]
        responses, finished = self._call(self.name, request_id, inputs), False
        try:
            async for result, error in responses:
                if error:
                    raise error
                if (text := result.as_numpy("text_output")) is not None:
                    yield _read_piece(text, result)
            finished = True
        except grpc.RpcError:
            raise errors.unavailable("the server does not answer") from None
        finally:
            if not finished:
                responses.cancel()
                for engine in self._engines:  # an ensemble does not tell a step that is running
                    task = asyncio.create_task(self._stop(engine, request_id))
                    self._stopping.add(task)  # or it could be collected before it has run
                    task.add_done_callback(self._stopping.discard)

    async def _stop(self, engine: str, request_id: str) -> None:
        """TensorRT-LLM's way to cancel: a second request, with the same id and `stop` set."""
        required = ("input_ids", "input_lengths", "request_output_len")
        inputs = [_tensor(name, "TYPE_INT32", [1, 1], 0) for name in required]
        inputs.append(_tensor("stop", "TYPE_BOOL", [1, 1], True))
        with contextlib.suppress(grpc.RpcError):
            async for _ in self._call(engine, request_id, inputs):
                pass

    def _call(self, model: str, request_id: str, inputs: list[Any]) -> Any:
        async def one_request() -> AsyncIterator[dict[str, Any]]:
            yield {"model_name": model, "request_id": request_id, "inputs": inputs}

        return self._client.stream_infer(one_request())

    def _require_text_tensors(self, config: dict[str, Any]) -> None:
        found = [*self.inputs, *(tensor["name"] for tensor in config.get("output", []))]
        if missing := [name for name in (*self.dialect.needs, "text_output") if name not in found]:
            raise LabError(
                f"{self.name} lacks these tensors of the {self.dialect.name} backend: "
                f"{', '.join(missing)}. Name a model that takes text, such as tensorrt_llm_bls, "
                "ensemble or one of the vLLM backend."
            )
        if not (self.decoupled or self.counts_tokens):
            raise LabError(
                f"{self.name} neither streams nor counts its tokens, so `usage` could only be "
                "guessed. Serve it with model_transaction_policy { decoupled: true }."
            )


def _read_config(name: str, url: str) -> dict[str, Any]:
    try:
        with InferenceServerClient(url) as client:
            answer = client.get_model_config(name, as_json=True, client_timeout=TIMEOUT_SECONDS)
    except InferenceServerException as error:
        if "unknown model" in error.message():
            raise LabError(f"The Triton at {url} does not serve {name!r}. Load it first.") from None
        raise LabError(
            f"No Triton answers gRPC at {url}. Start it, and give its gRPC port (8001 by default)."
        ) from None
    return dict(answer["config"])


def _tensor(name: str, config_type: str, shape: list[int], value: Any) -> Any:
    kind = config_type.removeprefix("TYPE_").replace("STRING", "BYTES")
    array = np.array([value], triton_to_np_dtype(kind)).reshape(shape)
    return grpcclient.InferInput(name, shape, kind).set_data_from_numpy(array)


def _read_piece(text: Any, result: Any) -> Piece:
    def value(name: str) -> Any:
        array = result.as_numpy(name)
        return None if array is None else array.item(0)

    reason = value("finish_reason")
    return Piece(
        text.item(0).decode(errors="replace"),
        value("num_output_tokens"),
        value("num_input_tokens"),
        None if reason in (None, b"None") else reason.decode(),  # vLLM's word for "not yet"
    )
