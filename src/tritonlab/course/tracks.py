"""Which models and weights each track uses."""

import os
import tomllib
from dataclasses import dataclass, field

from tritonlab.course import material
from tritonlab.errors import LabError
from tritonlab.server.remote import shared_url
from tritonlab.server.repository import not_found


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


def load_track(name: str | None = None) -> Track:
    name = (name or os.environ.get("TRITONLAB_TRACK") or "cpu").strip().lower()
    tracks = tomllib.loads((material.ROOT / "configs/tracks.toml").read_text(encoding="utf-8"))
    if name not in tracks:
        raise LabError(not_found("track", name, tracks))
    return Track(name, **tracks[name])


def own_track(track: Track) -> Track:
    """The track of the learner's own server. Beside a shared one, it has only the small models."""
    return load_track("cpu") if shared_url() else track
