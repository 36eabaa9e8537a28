"""Check a model repository by reading it."""

from tritonlab_tools.doctor.examination import examine

__all__ = ["examine"]
