"""The error that users see."""

import sys


def program() -> str:
    """The command to name in a message: someone who has only the tools lacks the course's."""
    return "tritonlab" if "tritonlab" in sys.modules else "tritonlab-tools"


class LabError(Exception):
    """A problem that the user can fix. The message names the cause and the next step."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: a notebook shows the message and no traceback.
        return [f"{type(self).__name__}: {self}"]


class LoadError(LabError):
    """Triton could not start, or could not load a model. The message has the root cause."""

    log = ""  # after a failed start: all that Triton printed
