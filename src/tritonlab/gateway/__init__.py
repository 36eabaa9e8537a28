"""An OpenAI-compatible endpoint in front of a Triton model that writes text."""
