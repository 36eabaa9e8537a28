"""This host's NVIDIA GPUs."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: int
    memory_gb: float
    capability: float


def find_gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    fields = "--query-gpu=name,driver_version,memory.total,compute_cap"
    try:
        command = ["nvidia-smi", fields, "--format=csv,noheader,nounits"]
        return parse_gpus(
            subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
        )
    except subprocess.TimeoutExpired:  # a wedged GPU
        return []


def parse_gpus(text: str) -> list[Gpu]:
    rows = re.findall(r"(?m)^(.+), (\d{1,4})[\d.]*, (\d{1,9}), (\d+\.\d+)\s*$", text)
    return [Gpu(n, int(driver), int(mib) * 2**20 / 1e9, float(c)) for n, driver, mib, c in rows]


@cache
def docker_has_one() -> bool:
    """A GPU reaches a container only through the NVIDIA Container Toolkit."""
    if not find_gpus() or not shutil.which("docker"):
        return False
    runtimes = subprocess.run(["docker", "info", "--format={{.Runtimes}}"], capture_output=True)
    return b"nvidia" in runtimes.stdout or bool(shutil.which("nvidia-container-runtime-hook"))
