"""Write an image's Dockerfile and requirements, and the chart's values for it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tritonlab.shipping.build_folder import CACHES

TRITON_TAG = "26.07"
BASE = f"nvcr.io/nvidia/tritonserver:{TRITON_TAG}-py3"

_START = f"""\
ARG TRITON_BASE={BASE}
FROM ${{TRITON_BASE}}"""
_COMPILER = """\
# fastText is published only as source.
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev \\
    && rm -rf /var/lib/apt/lists/*"""
_PACKAGES = """\
# What changes least comes first, so that a new model reuses these layers.
COPY requirements.txt /requirements.txt
RUN pip install --no-cache-dir --requirement /requirements.txt"""
_WEIGHTS = """\
# Nothing is downloaded at the start.
COPY weights /weights"""
_VARIABLES = {
    "hub": "ENV HF_HUB_CACHE=/weights/hub HF_HUB_OFFLINE=1",
    "made": "ENV TRITONLAB_CACHE=/weights/made",
}
_USER = """\
# Not root. A number, so that Kubernetes can check that.
USER 1000:1000
ENV HOME=/tmp USER=triton-server"""
_HEALTH = """\
# A real request, because a model whose process has died can still report that it is ready.
COPY health /health
HEALTHCHECK --interval=10s --timeout=60s --start-period=10m \\
    CMD {command}"""


@dataclass
class Image:
    name: str
    config_name: str | None
    s3: str | None
    models: list[str] = field(default_factory=list)  # those that the health check asks
    sampled: list[str] = field(default_factory=list)  # those of them that it has a sample for
    requirements: list[str] = field(default_factory=list)
    needs_gpu: bool = False

    @property
    def tag(self) -> str:
        return f"{self.name}:1"

    @property
    def repository(self) -> str:
        return self.s3 or "/models"


def write(image: Image, build: Path) -> None:
    lines = ["# What the models import. pip chooses what these in turn need.", *image.requirements]
    files = {
        "Dockerfile": _dockerfile(image, build),
        ".dockerignore": "\n".join(f"**/{name}" for name in CACHES),
        "requirements.txt": "\n".join(lines),
        "values.yaml": "# For the chart deploy/triton. Its own values.yaml lists every setting.\n"
        + yaml.safe_dump(_values(image), sort_keys=False),
    }
    for name, text in files.items():
        (build / name).write_text(f"{text.strip()}\n", encoding="utf-8")


def _dockerfile(image: Image, build: Path) -> str:
    parts = [_START]
    if any(line.lower().startswith("fasttext==") for line in image.requirements):
        parts.append(_COMPILER)
    if image.requirements or not image.models:  # for models that we have not seen, to fill in
        parts.append(_PACKAGES)
    if (build / "weights").exists():
        used = (line for name, line in _VARIABLES.items() if (build / "weights" / name).exists())
        parts.append("\n".join([_WEIGHTS, *used]))
    if not image.s3:
        parts.append("COPY models /models")
    command = ["tritonserver", f"--model-repository={image.repository}"]
    if image.config_name:
        command.append(f"--model-config-name={image.config_name}")
    health = _HEALTH.format(command=json.dumps(["python3", "/health/health.py", *image.models]))
    return "\n\n".join([*parts, health, _USER, f"EXPOSE 8000 8001 8002\nCMD {json.dumps(command)}"])


def _values(image: Image) -> dict[str, Any]:
    return {
        "image": image.tag,
        "repository": {"path": image.repository},
        "configName": image.config_name or "",
        "gpus": int(image.needs_gpu),
        "health": {"models": image.models},
    }
