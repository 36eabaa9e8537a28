"""The three tools for any model repository. They live in `tritonlab_tools`."""

from tritonlab_tools.doctor import examine
from tritonlab_tools.explain import explain
from tritonlab_tools.probe import probe

__all__ = ["examine", "explain", "probe"]
