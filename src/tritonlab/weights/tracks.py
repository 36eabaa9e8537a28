"""Which models and weights each track uses."""

import os
import tomllib
from dataclasses import dataclass, field
from typing import Any

from tritonlab import LabError, material
from tritonlab.server.remote import shared_url
from tritonlab_tools.repository import not_found


@dataclass(frozen=True)
class Track:
    name: str
    models: dict[str, str]
    weights: dict[str, str] = field(default_factory=dict)

    def uses_gpu(self) -> bool:
        """Whether a server on this machine should offer its GPUs to models."""
        if self.name == "cpu":
            return False
        import torch  # slow, so only on the track that needs it

        return bool(torch.cuda.is_available())


def _tracks() -> dict[str, Any]:
    return tomllib.loads((material.ROOT / "configs/tracks.toml").read_text(encoding="utf-8"))


def models_with_roles() -> set[str]:
    """The models that some track names. Every other model belongs to all tracks."""
    return {model for track in _tracks().values() for model in track["models"].values()}


def load_track(name: str | None = None) -> Track:
    name = (name or os.environ.get("TRITONLAB_TRACK") or "cpu").strip().lower()
    tracks = _tracks()
    if name not in tracks:
        raise LabError(not_found("track", name, tracks))
    return Track(name, **tracks[name])


def own_track(track: Track) -> Track:
    """The track of the learner's own server. Beside a shared one, it has only the small models."""
    return load_track("cpu") if shared_url() else track
