"""The CPU reference runtime, for the config named `cpu`. The real backend ignores this file."""

from tritonlab.engines.fastertransformer.reference import ReferenceModel


class TritonPythonModel(ReferenceModel):
    pass
