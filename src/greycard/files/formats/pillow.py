"""Pillow images as photos."""

from typing import TYPE_CHECKING

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import LINEAR_SRGB, SRGB, Space, as_space
from greycard.errors import GreycardError
from greycard.files.formats.png import declared_space
from greycard.files.formats.rendered import from_cmyk, interpreted
from greycard.files.formats.stored import StoredImage
from greycard.files.metadata import exif, h273
from greycard.files.metadata.carried import Metadata, bare_exif

if TYPE_CHECKING:
    import PIL.Image


def photo_from_pillow(image: "PIL.Image.Image", space: Space | str | None = None) -> Photo:
    """Return the upright photo in a Pillow image of any mode, in the space that its profile or tags name."""
    if not (image.width and image.height):
        raise GreycardError(f"the image is empty: its size is {image.size}")
    try:
        pixels = np.atleast_3d(_pixels(image))
    except (OSError, ValueError) as error:
        raise GreycardError(f"the Pillow image cannot be read: {error}") from error
    info = image.info
    metadata = Metadata(bare_exif(info.get("exif")), icc=info.get("icc_profile") or b"")
    orientation = image.getexif().get(exif.ORIENTATION, 1)
    codes = info.get("nclx_profile") or {}
    stored = StoredImage(
        pixels,
        "pillow",
        _declared_space(image),
        metadata,
        orientation=orientation if orientation in range(1, 9) else 1,
        hdr=h273.HDR_CURVES.get(codes.get("transfer_characteristics", 2)),
    )
    if image.mode == "CMYK":
        stored = from_cmyk(stored)
    try:
        return interpreted(stored, None if space is None else as_space(space)).photo()
    except GreycardError as error:
        raise GreycardError(f"the Pillow image: {error}") from error


def _pixels(image: "PIL.Image.Image") -> np.ndarray:
    if image.mode.startswith("I"):
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode in ("F", "CMYK"):
        return np.asarray(image)
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _declared_space(image: "PIL.Image.Image") -> Space:
    info = image.info
    if ("gamma" in info or "chromaticity" in info) and "srgb" not in info:
        return declared_space(info.get("gamma"), info.get("chromaticity"))
    return LINEAR_SRGB if image.mode == "F" else SRGB
