"""The CPU reference runtime, for the config named `cpu`. It is not TensorRT-LLM."""

from tritonlab.engines.tensorrt_llm.reference import ReferenceModel


class TritonPythonModel(ReferenceModel):
    pass
