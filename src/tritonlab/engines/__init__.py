"""Inference engines' checkpoint formats, and CPU reference runtimes for them."""
