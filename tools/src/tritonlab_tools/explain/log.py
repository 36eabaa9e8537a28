"""Pick out of Triton's log the lines that say why something failed."""

import json
import re

MAX_CAUSES = 20

_PREFIX = re.compile(  # the default format, or --log-format=ISO8601
    r"(?:([IWE])\d{4} [\d:.]+|\d{4}-[\dT:.-]+Z ([IWE])) +\d+ [\w.]+:\d+\] +(.*)"
)
_PARSER_ERROR = re.compile(r"\[libprotobuf ERROR [^\]]*\] (.*)")

_OTHER_PEOPLES_FRAME = re.compile(r"\n *(<frozen importlib|/\S*/backends/python/tritonlab/).*")

# Printed at every start on a machine without a GPU.
_HARMLESS = re.compile(
    "CudaDriverHelper|Unable to allocate pinned|CUDA memory pool|DCGM|NVML|CUDA driver version"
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
    # A model that needs the GPU fails with some of the same words.
    return bool(_HARMLESS.search(message)) and not message.startswith("failed to load")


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
