"""Decode an image file as a viewer shows it: upright, in RGB, and on white where it is transparent."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from otl_bench.errors import InputError
from otl_bench.limits import MAX_IMAGE_ASPECT_RATIO, MAX_IMAGE_PIXELS

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")  # Pillow runs other programs for some others


def read_image(file: Path | IO[bytes], name: object) -> Image.Image:
    """Return the first frame. Raise InputError, starting with `name`, for a file that is corrupt or too large."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            _check_size(*image.size)
            return _convert_to_rgb(ImageOps.exif_transpose(image))
    except UnidentifiedImageError:
        cause = f"it is corrupt, or in none of the formats {', '.join(_FORMATS)}"
    except Image.DecompressionBombError:
        cause = f"it has more pixels than the limit of {MAX_IMAGE_PIXELS:,}"
    except Exception as error:  # each decoder raises its own error types
        cause = getattr(error, "strerror", None) or str(error)
    raise InputError(f"{name}: cannot read the image: {cause}")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError
    if max(width, height) > MAX_IMAGE_ASPECT_RATIO * min(width, height):
        raise ValueError(f"it is {width:,} × {height:,} pixels; the limit of that ratio is {MAX_IMAGE_ASPECT_RATIO}")


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255. Scanners use 10 to 16 bits, and files do not say how many.
        values = np.nan_to_num(np.asarray(image, np.float32))
        values -= values.min(initial=0)
        image = Image.fromarray(np.round(values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
