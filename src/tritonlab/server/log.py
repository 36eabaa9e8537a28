"""Pick out of Triton's log the lines that say why something failed."""

import json
import re

MAX_CAUSES = 20

_PREFIX = re.compile(r"([IWE])\d{4} [\d:.]+ +\d+ [\w.]+:\d+\] +(.*)")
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
    found = []
    for line in log.replace("\r\n", "\n").split("\n"):
        if match := _PREFIX.match(line):
            found.append((match[1], _unquote(match[2])))
        elif match := _PARSER_ERROR.match(line):
            found.append(("E", match[1]))
        elif line.strip():
            found.append(("", line))
    return found


def _unquote(message: str) -> str:
    # Triton writes most messages as JSON strings.
    try:
        return str(json.loads(message)) if message.startswith('"') else message
    except ValueError:
        return message


def root_cause(log: str) -> str:
    """The errors in `log`, earliest first, without noise. Empty if there are none."""
    causes = [
        re.sub(_OTHER_PEOPLES_FRAME, "", message).strip().removesuffix("\n\nAt:")
        for level, message in entries(log)
        if (level == "E" or _CLUES.search(message)) and not _HARMLESS.search(message)
    ]
    # A model's exception is logged bare, and then again with the model's name.
    bare = [cause.removeprefix("ERROR: Failed to create instance: ") for cause in causes]
    causes = list(dict.fromkeys(bare))[:MAX_CAUSES]
    return "\n".join(c for c in causes if not any(c != other and c in other for other in causes))


def tail(log: str, lines: int = 8) -> str:
    messages = [message for _, message in entries(log) if not _HARMLESS.search(message)]
    return "\n".join(messages[-lines:])
