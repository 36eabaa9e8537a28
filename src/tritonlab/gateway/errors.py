"""Errors in the shape, and with the status, that OpenAI's clients expect."""

import re
from typing import Any

# A gRPC stream gives an error's text and not its code. So these are the engines' own words.
_TOO_LONG = (
    r"reads at most|KV cache holds|over [\d,]+ bytes"
    r"|maximum (model|context|input|sequence) length|exceeds maximum number of tokens"
)
_OVERLOADED = r"requests are waiting|maximum queue size|timeout expired"
_NOT_LOADED = r"unknown model|was unloaded|no available versions|is not ready|is not healthy"


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None, param: str = "") -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param or None

    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        details = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": details}


def from_triton(message: str, prompt_field: str) -> ApiError:
    _, refused, reason = message.rpartition("Refused: ")
    if re.search(_TOO_LONG, message, re.IGNORECASE):
        return ApiError(400, f"Too long: {reason}", "context_length_exceeded", prompt_field)
    if refused:
        return ApiError(400, f"The model refused the request: {reason}", "invalid_value")
    if re.search(_OVERLOADED, message, re.IGNORECASE):
        return ApiError(503, f"Triton is overloaded: {message}", "overloaded")
    if re.search(_NOT_LOADED, message, re.IGNORECASE):
        return unavailable(message)
    return ApiError(500, f"Triton could not answer: {message}", None)


def unavailable(reason: str) -> ApiError:
    message = f"Triton is not serving this model now: {reason}. Check Triton, then try again."
    return ApiError(503, message, "service_unavailable")
