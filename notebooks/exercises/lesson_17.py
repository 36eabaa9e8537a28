"""Checks, hints and answers for lesson 17."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from tritonlab.course.exercises import (
    CellExercise,
    Edit,
    ModelExercise,
    Wrong,
    outputs_of,
    result_of,
)
from tritonlab.server import Endpoint

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
HEADER = "Inference-Header-Content-Length"


def flag() -> Image.Image:
    """Red, with a blue band along the top."""
    image = Image.new("RGB", (224, 224), (255, 0, 0))
    image.paste((0, 0, 255), (0, 0, 224, 80))
    return image


def pixels_of(model: Endpoint, image: Image.Image, orientation: int | None = None) -> Any:
    file, exif = io.BytesIO(), Image.Exif()
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    image.save(file, "PNG", exif=exif)
    pixels = np.array(outputs_of(model, {"IMAGE": file.getvalue()}).get("PIXELS"))
    if pixels.shape != (3, 224, 224):
        raise Wrong(f"PIXELS has the shape {list(pixels.shape)}. It should be [3, 224, 224].")
    return pixels


def check_pixels(model: Endpoint) -> None:
    pixels, top, bottom = pixels_of(model, flag()), [0, 0, 1], [1, 0, 0]
    if np.abs(pixels).max() > 3:
        raise Wrong(
            f"The largest value is {np.abs(pixels).max():,.0f}, and the network has never seen one "
            "above 3. MEAN and DEVIATION are for colours from 0 to 1."
        )
    for (row, column), colour, name in [((30, 190), top, "blue"), ((190, 30), bottom, "red")]:
        found, wanted = pixels[:, row, column], (colour - MEAN) / DEVIATION
        if not np.allclose(found, wanted, atol=0.05):
            raise Wrong(
                f"The pixel in row {row}, column {column} is {name}, so PIXELS[:, {row}, {column}] "
                f"should be {wanted.round(2)}. It is {found.round(2)}. The axes must be colour, "
                "row, column; Pillow's are row, column, colour."
            )


def check_upright(model: Endpoint) -> None:
    upright = pixels_of(model, flag())
    for orientation, stored in [(1, 0), (6, 90), (3, 180), (8, 270)]:
        if not np.allclose(
            pixels_of(model, flag().rotate(stored), orientation), upright, atol=0.05
        ):
            raise Wrong(
                f"A picture that is stored turned by {stored} degrees, with the orientation "
                f"{orientation}, gave different pixels from the upright one. Rotate it before you "
                "resize. Pillow's functions return a new image: do you keep it?"
            )


def check_binary_request(binary_request: Callable[..., Any]) -> None:
    for rows in (1, 2):
        pixels = np.random.default_rng(0).random((rows, 3, 224, 224), np.float32)
        match result_of(binary_request, pixels):
            case (dict() as headers, bytes() as body):
                length = {str(k).lower(): v for k, v in headers.items()}.get(HEADER.lower())
            case _:
                raise Wrong("Return two things: the headers as a dict, and the body as bytes.")
        if not (isinstance(length, str) and length.isdecimal()):
            raise Wrong(
                f"The header {HEADER} is {length!r:.80}. It must be the JSON's length, as a "
                "string: use str()."
            )
        try:
            (tensor,) = json.loads(body[: int(length)])["inputs"]
            found = {key: tensor[key] for key in ("name", "shape", "datatype")}
            found["binary_data_size"] = tensor["parameters"]["binary_data_size"]
        except KeyError as missing:
            raise Wrong(f"The JSON has no {missing}. Compare it with the one above.") from None
        except (ValueError, TypeError):
            raise Wrong(
                f"The body's first {length} bytes are not JSON like the one above. "
                f"{HEADER} counts the JSON alone."
            ) from None
        wanted = {"name": "pixels", "shape": [*pixels.shape], "datatype": "FP32"}
        for key, value in (wanted | {"binary_data_size": pixels.nbytes}).items():
            if found[key] != value:
                raise Wrong(f"For {rows} row(s), {key} is {found[key]!r:.80}, not {value!r}.")
        if body[int(length) :] != pixels.tobytes():
            raise Wrong("After the JSON must come the array's own bytes, with nothing between.")


EXERCISES = {
    "pixels": ModelExercise(
        check_pixels,
        hints=[
            "Compare it with to_pixels above. One mistake is in the scale, and one in the axes.",
            "Divide by 255 first. reshape keeps the numbers in their order; transpose moves them.",
        ],
        answer=[
            Edit("1/model.py", "np.asarray(square) -", "np.asarray(square) / 255 -"),
            Edit("1/model.py", "reshape(3, 224, 224)", "transpose(2, 0, 1)"),
        ],
        model="prepare-image",
    ),
    "upright": ModelExercise(
        check_upright,
        hints=[
            "Pillow reads the tag, but does not apply it. Look in its module ImageOps.",
            "ImageOps.exif_transpose(image) returns the upright picture. Import ImageOps from PIL.",
        ],
        answer=[
            Edit("1/model.py", "import Image", "import Image, ImageOps"),
            Edit(
                "1/model.py",
                "Image.open(io.BytesIO(file))",
                "ImageOps.exif_transpose(Image.open(io.BytesIO(file)))",
            ),
        ],
        model="prepare-image",
    ),
    "binary-request": CellExercise(
        check_binary_request,
        hints=[
            "Make the JSON with json.dumps(...).encode(). pixels.nbytes is the binary_data_size.",
            "The body is that, plus pixels.tobytes(). A header's value is text: str(len(...)).",
        ],
        answer="""import json


def binary_request(pixels: np.ndarray) -> tuple[dict[str, str], bytes]:
    tensor = {"name": "pixels", "shape": list(pixels.shape), "datatype": "FP32"}
    tensor["parameters"] = {"binary_data_size": pixels.nbytes}
    head = json.dumps({"inputs": [tensor]}).encode()
    return {"Inference-Header-Content-Length": str(len(head))}, head + pixels.tobytes()""",
    ),
}
