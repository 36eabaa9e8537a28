"""FasterTransformer (FT) checkpoints: write them, check them, and run them on a CPU."""

from tritonlab_tools.engines.fastertransformer.validation import validate

__all__ = ["validate"]
