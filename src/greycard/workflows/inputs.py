"""Turning whatever the user passes as an image into a `Photo`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space, as_space
from greycard.errors import GreycardError

if TYPE_CHECKING:
    import PIL.Image

Image: TypeAlias = Union[str, "os.PathLike[str]", np.ndarray, Photo, "PIL.Image.Image"]

PREVIEW_LONG_SIDE = 640
_TYPES = (np.uint8, np.uint16, np.float16, np.float32, np.float64)
_LARGEST_ENCODED_FLOAT = 2.0  # Resampling overshoots 1 a little; 0..255 overshoots it a lot.


def preview_side(regions: object) -> int:
    """Return the size to which a file may be reduced. In a small copy, a grey card's surroundings bleed into it."""
    return 2000 if regions else PREVIEW_LONG_SIDE


def as_photo(
    image: Image, space: Space | str | None = None, order: str = "rgb", long_side: int = PREVIEW_LONG_SIDE
) -> Photo:
    """Return `image` as a photo. Files are reduced towards `long_side`, and arrays are not copied."""
    given = None if space is None else as_space(space)
    if isinstance(image, Photo):
        return image if given is None else replace(image, space=given)
    if isinstance(image, str | os.PathLike):
        from greycard.files.stills import read_photo

        return read_photo(image, space=given, long_side=long_side)
    if not isinstance(image, np.ndarray) and hasattr(image, "getbands"):
        from greycard.files.pillow import photo_from_pillow

        return photo_from_pillow(image, space=given)
    return Photo(reordered(_checked(np.asarray(image), given or SRGB), order), given or SRGB)


def reordered(pixels: np.ndarray, order: str) -> np.ndarray:
    """Turn `order` into RGB, or back. Three channels give a view."""
    if order not in ("rgb", "bgr"):
        raise GreycardError(f"order must be 'rgb' or 'bgr', not {order!r}")
    if order == "rgb":
        return pixels
    return pixels[..., ::-1] if pixels.shape[2] == 3 else np.take(pixels, [2, 1, 0, 3], axis=2)


def _checked(pixels: np.ndarray, space: Space) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[0] in (3, 4) and pixels.shape[2] > 4:
        raise GreycardError(f"shape {pixels.shape} has channels first; pass np.moveaxis(image, 0, -1)")
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise GreycardError(f"an image must have shape (height, width, 3 or 4), not {pixels.shape}")
    if pixels.size == 0:
        raise GreycardError(f"the image is empty: its shape is {pixels.shape}")
    if pixels.dtype.type not in _TYPES:
        raise GreycardError(f"an image must be uint8, uint16 or float, not {pixels.dtype}")
    if pixels.dtype.kind == "f" and space.curve != LINEAR and space.white_level is None:
        sample = pixels[:: len(pixels) // 64 + 1, :: pixels.shape[1] // 64 + 1, :3]
        largest = np.max(sample, where=np.isfinite(sample), initial=0)
        if largest > _LARGEST_ENCODED_FLOAT:
            raise GreycardError(
                f"floats in {space.name} must run from 0 to 1, but these reach {largest:g}: "
                "divide by 255 if they run to 255, or pass space='linear-srgb' if they are linear"
            )
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def as_mask(mask: np.ndarray, photo: Photo, name: str) -> np.ndarray:
    """Return a boolean mask, after checking that it has the size of the upright original."""
    mask = np.asarray(mask, dtype=bool)
    if mask.shape != photo.size:
        raise GreycardError(f"{name} has shape {mask.shape}, but the image has {photo.size}")
    return mask
