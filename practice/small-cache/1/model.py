"""The CPU reference runtime of lessons 11 and 12. The exercise is in config.pbtxt."""

from tritonlab.engines.tensorrt_llm.reference import ReferenceModel


class TritonPythonModel(ReferenceModel):
    pass
