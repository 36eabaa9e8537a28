"""FasterTransformer (FT) checkpoints: write them, check them, and run them on a CPU."""

from tritonlab.engines.fastertransformer.validation import validate

__all__ = ["validate"]
