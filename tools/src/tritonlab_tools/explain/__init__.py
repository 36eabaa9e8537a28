"""Give the cause and the fix for each failure in a log."""

from tritonlab_tools.explain.explanation import explain

__all__ = ["explain"]
