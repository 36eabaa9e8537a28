"""FasterTransformer's checkpoint format, and its backend's rules."""
