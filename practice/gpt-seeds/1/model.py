"""The CPU reference runtime for FasterTransformer. The exercise is in config.pbtxt."""

from tritonlab.engines.fastertransformer.reference import ReferenceModel


class TritonPythonModel(ReferenceModel):
    pass
