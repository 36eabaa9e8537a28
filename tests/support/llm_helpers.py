"""The course's two LLM engines, and what their gauges say."""

from helpers import ROOT, eventually

from tritonlab import material, weights
from tritonlab.gateway import COURSE_TOKENIZER
from tritonlab.server import live

REFERENCE = ROOT / material.LLM_REPOSITORY
LLAMA_CPP = ROOT / material.LLAMA_CPP_REPOSITORY


def load_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(weights.source_folder(COURSE_TOKENIZER))


def held(server, model):
    """How many requests the engine behind `model` is running, and how many wait."""
    if model.startswith("llama_cpp"):
        requests = live.gauges(server.endpoint(model), "llama_cpp_requests")
        return requests["running"], requests["waiting"]
    requests = live.gauges(server.endpoint("tensorrt_llm"), "nv_trt_llm_request_metrics")
    return requests["active"], requests["waiting"]


def steps_once_idle(server, model):
    """The forward passes that the engine has made, once it holds no request."""
    assert eventually(lambda: held(server, model) == (0, 0))
    if model.startswith("llama_cpp"):
        return live.gauges(server.endpoint(model), "llama_cpp_steps_total")[""]
    general = live.gauges(server.endpoint("tensorrt_llm"), "nv_trt_llm_general_metrics")
    return general["iteration_counter"]
