"""A lab course on NVIDIA Triton Inference Server. docs/api.md lists the public names."""

from tritonlab_tools.errors import LabError

__all__ = ["LabError"]
