"""Pick out of Triton's log the lines that say why something failed."""

import json
import re

MAX_CAUSES = 20

# In the default format, or with --log-format=ISO8601.
HEADER = r"(?:([IWE])\d{4} [\d:.]{8,20}|\d{4}-[\dT:.-]{14,30}Z ([IWE])) +\d+ [\w.]+:\d+\]"
_PREFIX = re.compile(HEADER + " *(.*)")
_PARSER_ERROR = re.compile(r"\[libprotobuf ERROR [^\]]*\] (.*)")

_OTHER_PEOPLES_FRAME = re.compile(
    r"\n *(<frozen importlib|frame #\d+: |\d+ +0x[0-9a-f]+ "
    r"|/\S*/tritonlab-[^/]*/backends/(onnxruntime|pytorch)/"
    r"|/\S*/backends/python/(tritonlab|stand_in)/).*"
)

# What Triton itself prints at a start with no GPU. Each is matched from the line's start, since a
# model's own error may hold the same words.
_HARMLESS = re.compile(
    "CudaDriverHelper has not been initialized|(Unable|failed) to allocate pinned system memory"
    "|CUDA memory pool (disabled|is created)|DCGM unable to |error initializing DCGM"
    "|Error: Failed to initialize NVML$|failed to initialize NVML: |Cannot get CUDA device count"
    r"|unable to create stream for \S+: (CUDA driver version is insufficient|no CUDA-capable)"
)
# After either line, neither of which it logs as an error, Triton waits for ever.
STUB_FAILED = "Failed to preinitialize Python stub|terminate called after throwing"
# Without these lines, which are not errors either, the error that follows makes no sense.
_CLUES = re.compile(
    rf"{STUB_FAILED}|what\(\): |error while loading shared libraries"
    r"|ignore version directory '[^.']*\d"
)


def entries(log: str) -> list[tuple[str, str]]:
    """Each line as (level, message). The level is I, W, E, or empty for bare output."""
    return [entry(line) for line in log.replace("\r\n", "\n").split("\n") if line.strip()]


def entry(line: str) -> tuple[str, str]:
    if match := _PREFIX.match(line):
        return match[1] or match[2], _unquote(match[3])
    if match := _PARSER_ERROR.match(line):
        return "E", match[1]
    return "", line


def is_harmless(message: str) -> bool:
    return bool(_HARMLESS.match(message))


def _unquote(message: str) -> str:
    # Triton writes most messages as JSON strings.
    try:
        return str(json.loads(message)) if message.startswith('"') else message
    except ValueError:
        return message


def without_noise(message: str) -> str:
    return re.sub(_OTHER_PEOPLES_FRAME, "", message).strip().removesuffix("\n\nAt:")


def root_cause(log: str) -> str:
    """The errors in `log`, earliest first, without noise. Empty if there are none."""
    causes = [
        without_noise(message)
        for level, message in entries(log)
        if (level == "E" or _CLUES.search(message)) and not is_harmless(message)
    ]
    # A model's exception is logged bare, and then again with the model's name.
    bare = [cause.removeprefix("ERROR: Failed to create instance: ") for cause in causes]
    causes = list(dict.fromkeys(bare))[:MAX_CAUSES]
    return "\n".join(c for c in causes if not any(c != other and c in other for other in causes))


def tail(log: str, lines: int = 8) -> str:
    messages = [message for _, message in entries(log) if not is_harmless(message)]
    return "\n".join(messages[-lines:])
