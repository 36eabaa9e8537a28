"""The doctor, the explainer and the probe, for any Triton model repository."""
