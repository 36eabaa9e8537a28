"""Watch a learner's model while it is checked: what it prints, and why it does not answer."""

import contextlib
import re
from collections.abc import Iterable, Iterator

import psutil

from tritonlab.course import verdicts
from tritonlab.course.exercises import Wrong
from tritonlab.server import EmbeddedServer
from tritonlab_tools.explain import log

MAX_LINES, MAX_LINE_LENGTH = 20, 300
_NO_ANSWER = re.compile("Deadline Exceeded|no answer in time|stream stayed open")
_LIBRARY_FRAME = re.compile(r"\n +/.*/lib/python3\.\d+/.*")
_NOISE = ("+-", "| ", "Warning : `load_model`")  # Triton's tables, and fastText at every load


@contextlib.contextmanager
def watching(server: EmbeddedServer, model: str) -> Iterator[None]:
    earlier = server.log()
    try:
        yield
    except Wrong as wrong:
        reason = _LIBRARY_FRAME.sub("", server.with_real_paths(str(wrong)))
        if _NO_ANSWER.search(reason):
            reason = _explain_silence(reason, was_busy=end_if_busy(server.stubs(model)))
        raise Wrong(reason) from None
    finally:
        _display_printed(server.log().removeprefix(earlier))


def end_if_busy(stubs: Iterable[psutil.Process]) -> bool:
    """Kill those that are still computing, and say whether there were any."""
    ended = False
    for stub in stubs:
        with contextlib.suppress(psutil.NoSuchProcess):
            if stub.cpu_percent(interval=0.5) > 5:
                stub.kill()
                ended = True
    return ended


def _explain_silence(reason: str, was_busy: bool) -> str:
    # What a check advises after that error is meant for other mistakes.
    sent, deadline, _ = reason.partition("Deadline Exceeded")
    if was_busy:
        return (
            f"{sent}{deadline}\nThe model was still computing, so its process has been stopped. "
            "Look for a loop that never ends. The next check starts the model again."
        )
    if deadline:
        return (
            f"{sent}{deadline}\nThe model is idle, yet it never answered. Does execute end with "
            "`return responses`? If so, look for a call that waits for ever."
        )
    return reason


def _display_printed(news: str) -> None:
    lines = [
        line[:MAX_LINE_LENGTH]
        for level, line in log.entries(news)
        if not level and not line.startswith(_NOISE) and not log.is_harmless(line)
    ]
    if lines:
        part = f" (the last {MAX_LINES} of {len(lines):,} lines)" if lines[MAX_LINES:] else ""
        verdicts.display_note(f"The model printed{part}", "\n".join(lines[-MAX_LINES:]))
