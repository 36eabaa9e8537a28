"""A lab course on NVIDIA Triton Inference Server. docs/api.md lists the public names."""

import os

from tritonlab_tools.errors import LabError

__all__ = ["LabError"]

# Or ONNX Runtime reports its use to Microsoft. Servers that we start inherit this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
