"""Turning whatever the user passes as an image into a `Photo`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space
from greycard.errors import GreycardError
from greycard.workflows.options import Options, Order

if TYPE_CHECKING:
    import PIL.Image

Image: TypeAlias = Union[str, "os.PathLike[str]", np.ndarray, Photo, "PIL.Image.Image"]

PREVIEW_LONG_SIDE = 640
_TYPES = (np.uint8, np.uint16, np.float16, np.float32, np.float64)
_LARGEST_ENCODED_FLOAT = 2.0  # Resampling overshoots 1 a little; 0..255 overshoots it a lot.


def preview_side(options: Options) -> int:
    """Return the size to which a file may be reduced. In a small copy, a grey card's surroundings bleed into it."""
    return 2000 if options.regions else PREVIEW_LONG_SIDE


def load_photo(image: Image, options: Options, long_side: int | None = None) -> Photo:
    """Return `image` as a photo. Files are reduced towards `long_side`, and arrays are not copied."""
    given, order = options.space, options.order
    if isinstance(image, Photo):
        return image if given is None else replace(image, space=given)
    if isinstance(image, str | os.PathLike):
        from greycard.files.stills import read_photo

        side, limit = long_side or preview_side(options), options.max_megapixels
        return read_photo(image, space=given, camera=options.camera, long_side=side, max_megapixels=limit)
    if not isinstance(image, np.ndarray) and hasattr(image, "getbands"):
        from greycard.files.formats.pillow import photo_from_pillow

        return photo_from_pillow(image, space=given)
    return Photo(reordered(_checked(np.asarray(image), given or SRGB), order), given or SRGB)


def reordered(pixels: np.ndarray, order: Order) -> np.ndarray:
    """Turn `order` into RGB, or back. Three channels give a view."""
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


def mask_for(photo: Photo, options: Options) -> np.ndarray | None:
    """Return the mask, after checking that it has the size of the upright original."""
    if options.mask is not None and options.mask.shape != photo.size:
        raise GreycardError(f"mask has shape {options.mask.shape}, but the image has {photo.size}")
    return options.mask
