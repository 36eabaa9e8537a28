"""Types for the module that exists only inside Triton's Python backend, as of Triton 2.51.

docs/pb_utils.md is made from this file: run `python docs/make_pb_utils.py` after a change.
"""

from collections.abc import Awaitable, Iterator
from typing import Any, ClassVar, Literal, overload, type_check_only

from numpy.typing import DTypeLike, NDArray

# Tensors

class Tensor:
    """A named array: one input of a request, or one output of a response."""

    def __init__(self, name: str, array: NDArray[Any], /) -> None:
        """Wraps a NumPy array. For text, use `dtype=object` and `str` or `bytes` elements."""
    def name(self) -> str:
        """Its name, as in the config."""
    def shape(self) -> list[int]:
        """Its shape. With `max_batch_size` above 0, the number of rows comes first."""
    def as_numpy(self) -> NDArray[Any]:
        """Its values; text comes as `bytes`. Raises if the tensor is on a GPU."""
    def is_cpu(self) -> bool:
        """Whether it is in CPU memory. Inputs are, unless the config says otherwise."""
    def triton_dtype(self) -> int:
        """Its type, as the number that `triton_to_numpy_type` takes."""
    def to_dlpack(self) -> Any:
        """A DLPack capsule, for `torch.from_dlpack` and the like, with no copy. Not for text."""
    @staticmethod
    def from_dlpack(name: str, tensor: Any, /) -> Tensor:
        """Wraps another framework's contiguous tensor, on a CPU or a GPU, with no copy."""
    def __dlpack__(self, stream: int | None = None) -> Any:
        """Lets a framework's `from_dlpack` take this tensor directly."""
    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's device type and device number."""

def get_input_tensor_by_name(inference_request: InferenceRequest, name: str) -> Tensor | Any:
    """The input with this name, or `None` if it is misspelt, or optional and not sent."""

def get_output_tensor_by_name(inference_response: InferenceResponse, name: str) -> Tensor | Any:
    """The output with this name in another model's response, or `None`."""

# Requests and responses

class InferenceRequest:
    """One caller's request. Make one yourself to call another model on the same server."""

    def __init__(
        self,
        *,
        request_id: str = "",
        correlation_id: int | str = 0,
        inputs: list[Tensor],
        requested_output_names: list[str],
        model_name: str,
        model_version: int = -1,
        flags: int = 0,
        timeout: int = 0,
        preferred_memory: PreferredMemory = ...,
        trace: _InferenceTrace = ...,
        parameters: dict[str, bool | int | str] | None = None,
    ) -> None:
        """`timeout` is in microseconds. A `model_version` of -1 lets the server choose."""
    def inputs(self) -> list[Tensor]:
        """All of its input tensors."""
    def requested_output_names(self) -> set[str]:
        """The outputs that the caller wants. Triton drops any others that you return."""
    def request_id(self) -> str:
        """The id that the caller gave it, or an empty string."""
    def parameters(self) -> str:
        """The caller's request parameters, as JSON text."""
    def correlation_id(self) -> int | str:
        """The sequence that it belongs to, or 0."""
    def flags(self) -> int:
        """Its `TRITONSERVER_REQUEST_FLAG_*` bits."""
    def set_flags(self, flags: int, /) -> None:
        """Sets those bits."""
    def timeout(self) -> int:
        """The caller's queue timeout in microseconds, or 0."""
    def trace(self) -> _InferenceTrace:
        """Its trace. Pass that to a request of your own to link the two."""
    def is_cancelled(self) -> bool:
        """Whether the caller has cancelled it."""
    def get_response_sender(self) -> _InferenceResponseSender:
        """What a decoupled model, which answers any number of times, sends responses with."""
    def set_release_flags(self, flags: int, /) -> None:
        """With `TRITONSERVER_REQUEST_RELEASE_RESCHEDULE`, Triton queues the request again."""
    @overload
    def exec(self, decoupled: Literal[False] = False) -> InferenceResponse:
        """Sends it and waits. With `decoupled=True`, returns an iterator of responses."""
    @overload
    def exec(self, decoupled: Literal[True]) -> Iterator[InferenceResponse]: ...
    @overload
    def async_exec(self, decoupled: Literal[False] = False) -> Awaitable[InferenceResponse]:
        """`exec` for an `async def execute`: await the result."""
    @overload
    def async_exec(self, decoupled: Literal[True]) -> Awaitable[Iterator[InferenceResponse]]: ...

class InferenceResponse:
    """The answer to one request: output tensors, or an error."""

    def __init__(
        self, output_tensors: list[Tensor] = ..., error: TritonError | None = None
    ) -> None:
        """If there is an error, the caller gets that and no tensors."""
    def output_tensors(self) -> list[Tensor]:
        """Its outputs."""
    def has_error(self) -> bool:
        """Whether it failed. Check this after `exec`, which does not raise for that."""
    def error(self) -> TritonError:
        """Its error, if it has one."""

@type_check_only
class _InferenceResponseSender:
    """What `get_response_sender()` returns."""

    def send(self, response: InferenceResponse | None = None, flags: int = 0) -> None:
        """Sends a response. End every request with `flags=TRITONSERVER_RESPONSE_COMPLETE_FINAL`."""
    def is_cancelled(self) -> bool:
        """Whether the caller has cancelled the request."""

@type_check_only
class _InferenceTrace:
    """What `trace()` returns."""

    def get_context(self) -> str | None:
        """The OpenTelemetry context, if the server traces that way."""

class PreferredMemory:
    """Where you would like another model's outputs to be put."""

    def __init__(self, preferred_memory_type: _MemoryType, preferred_device_id: int = 0) -> None:
        """The type is `TRITONSERVER_MEMORY_CPU` or `TRITONSERVER_MEMORY_GPU`."""

# Errors

class TritonError:
    """An error to put in a response. It is not an exception: do not raise it."""

    INVALID_ARG: ClassVar[_ErrorCode]
    INTERNAL: ClassVar[_ErrorCode]
    UNAVAILABLE: ClassVar[_ErrorCode]
    UNSUPPORTED: ClassVar[_ErrorCode]
    NOT_FOUND: ClassVar[_ErrorCode]
    ALREADY_EXISTS: ClassVar[_ErrorCode]
    CANCELLED: ClassVar[_ErrorCode]
    UNKNOWN: ClassVar[_ErrorCode]
    def __init__(self, message: str, code: _ErrorCode = ...) -> None:
        """The default code is `INTERNAL` (HTTP 500). For a bad request, `INVALID_ARG` (400)."""
    def message(self) -> str:
        """Its message."""
    def code(self) -> _ErrorCode:
        """Its code."""

class TritonModelException(Exception):
    """What this module raises. Like any exception that leaves `execute`, it fails the batch."""

# Logging and metrics

class Logger:
    """Writes to the server's log. Call these on the class: `pb_utils.Logger.log_info(...)`."""

    INFO: ClassVar[_LogLevel]
    WARNING: ClassVar[_LogLevel]
    ERROR: ClassVar[_LogLevel]
    VERBOSE: ClassVar[_LogLevel]
    @staticmethod
    def log(message: str, level: _LogLevel = ...) -> None:
        """Logs at a level, by default `Logger.INFO`."""
    @staticmethod
    def log_info(message: str) -> None:
        """Logs information."""
    @staticmethod
    def log_warn(message: str) -> None:
        """Logs a warning."""
    @staticmethod
    def log_error(message: str) -> None:
        """Logs an error."""
    @staticmethod
    def log_verbose(message: str) -> None:
        """Logs only if the server's verbose logging is on."""

class MetricFamily:
    """A metric of your own on the server's metrics port. Keep it alive while you use it."""

    COUNTER: ClassVar[_MetricKind]
    GAUGE: ClassVar[_MetricKind]
    HISTOGRAM: ClassVar[_MetricKind]
    def __init__(self, name: str, description: str, kind: _MetricKind) -> None:
        """Registers the name."""
    def Metric(
        self, labels: dict[str, str] | None = None, buckets: list[float] | None = None
    ) -> _Metric:
        """One series of the family. A histogram needs `buckets`."""

@type_check_only
class _Metric:
    """What `MetricFamily.Metric()` returns."""

    def increment(self, amount: float, /) -> None:
        """Adds to a counter or a gauge."""
    def set(self, value: float, /) -> None:
        """Sets a gauge."""
    def observe(self, value: float, /) -> None:
        """Adds a sample to a histogram."""
    def value(self) -> float:
        """The value of a counter or a gauge."""

# Configs

def get_input_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    """One input's entry in `json.loads(args["model_config"])`."""

def get_output_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    """One output's entry in it."""

def using_decoupled_model_transaction_policy(model_config: dict[str, Any]) -> bool:
    """Whether the config makes the model decoupled."""

def get_model_dir() -> str:
    """The path of the model's version folder, for files that are kept beside `model.py`."""

class ModelConfig:
    """What the optional static method `auto_complete_config` of a model takes and returns."""

    def __init__(self, model_config: str) -> None:
        """From JSON text. Triton makes it for you."""
    def as_dict(self) -> dict[str, Any]:
        """The config so far."""
    def add_input(self, input: dict[str, Any]) -> None:
        """Adds an input: `name`, `data_type`, `dims`, and perhaps `optional`."""
    def add_output(self, output: dict[str, Any]) -> None:
        """Adds an output: `name`, `data_type` and `dims`."""
    def set_max_batch_size(self, max_batch_size: int) -> None:
        """Raises `ValueError` if the config file asks for a larger one."""
    def set_dynamic_batching(self) -> None:
        """Turns the dynamic batcher on."""
    def set_model_transaction_policy(self, transaction_policy_dict: dict[str, bool]) -> None:
        """Takes `{"decoupled": True}` or `{"decoupled": False}`."""

# Other models

def is_model_ready(model_name: str, model_version: str = "") -> bool:
    """Whether that model can take requests."""

def load_model(model_name: str, config: str = "", files: dict[str, bytes] | None = None) -> None:
    """Loads a model. The server must run with `--model-control-mode=explicit`."""

def unload_model(model_name: str, unload_dependents: bool = False) -> None:
    """Unloads a model, on the same condition."""

# Conversions

def triton_string_to_numpy(triton_type_string: str) -> DTypeLike:
    """The NumPy type for a config's `data_type`, such as `"TYPE_FP32"`."""

def triton_to_numpy_type(data_type: int) -> DTypeLike:
    """The NumPy type for `Tensor.triton_dtype()`."""

def numpy_to_triton_type(data_type: DTypeLike) -> int:
    """The reverse."""

def serialize_byte_tensor(input_tensor: NDArray[Any]) -> bytes | tuple[()] | None:
    """Text as Triton sends it: each element's length in four bytes, then the element."""

def deserialize_bytes_tensor(encoded_tensor: bytes) -> NDArray[Any]:
    """The reverse, as a flat array."""

# Constants

TRITONSERVER_REQUEST_FLAG_SEQUENCE_START: int
TRITONSERVER_REQUEST_FLAG_SEQUENCE_END: int
TRITONSERVER_RESPONSE_COMPLETE_FINAL: int
TRITONSERVER_REQUEST_RELEASE_ALL: int
TRITONSERVER_REQUEST_RELEASE_RESCHEDULE: int
TRITONSERVER_MEMORY_CPU: _MemoryType
TRITONSERVER_MEMORY_GPU: _MemoryType
TRITON_STRING_TO_NUMPY: dict[str, DTypeLike]

@type_check_only
class _ErrorCode: ...

@type_check_only
class _LogLevel: ...

@type_check_only
class _MemoryType: ...

@type_check_only
class _MetricKind: ...
