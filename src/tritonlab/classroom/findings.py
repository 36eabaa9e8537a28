"""What `class check` reports, and the sizes that it judges by."""

import tomllib
from dataclasses import dataclass

from tritonlab import material

OK, WARN, FAIL = "ok", "WARN", "FAIL"
SIZES = tomllib.loads((material.ROOT / "configs/sizing.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Finding:
    verdict: str
    subject: str
    detail: str
