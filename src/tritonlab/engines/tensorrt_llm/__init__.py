"""TensorRT-LLM: size its KV cache, audit a set-up, and serve its tensors on a CPU."""

from pathlib import Path

from tritonlab.engines.tensorrt_llm.kv_cache import kv_bytes_per_token
from tritonlab_tools.findings import Finding

__all__ = ["audit", "kv_bytes_per_token"]


def audit(folder: str | Path) -> list[Finding]:
    """All that is wrong with a folder that holds model_repository/, an engine and shell scripts."""
    from tritonlab_tools.engines.tensorrt_llm.rules import audit_folder  # models need not load gRPC

    return audit_folder(Path(folder))
