"""The doctor, the explainer and the probe, for any Triton model repository."""

__version__ = "0.1.0"
