"""Copies the ladder's plot from lesson 07's recording, for the README."""

import base64
import json

from tritonlab import material

PLOT = material.ROOT / "docs/images/ladder.png"


def recorded_plot() -> bytes:
    cells = json.loads(material.lessons()["07"].read_bytes())["cells"]
    (ladder,) = (cell for cell in cells if "labelled).plot()" in "".join(cell["source"]))
    (picture,) = (each for each in ladder["outputs"] if "image/png" in each.get("data", {}))
    return base64.b64decode(picture["data"]["image/png"])


if __name__ == "__main__":
    PLOT.write_bytes(recorded_plot())
