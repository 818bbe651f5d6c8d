"""Turning whatever the user passes as an image into a `Photo`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from greycard.colorimetry.correction import Order
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, UNKNOWN_SENSOR
from greycard.errors import GreycardError
from greycard.workflows import arrays, mosaics
from greycard.workflows.options import Options

if TYPE_CHECKING:
    import PIL.Image

Image: TypeAlias = Union[str, "os.PathLike[str]", np.ndarray, Photo, "PIL.Image.Image"]

PREVIEW_LONG_SIDE = 640


def preview_side(options: Options) -> int:
    """Return the size to which a file may be reduced. In a small copy, a grey card's surroundings bleed into it."""
    return 2000 if options.regions else PREVIEW_LONG_SIDE


def load_photo(image: Image, options: Options, long_side: int | None = None, *, may_fade: bool = False) -> Photo:
    """Return `image` as a photo. Files are reduced towards `long_side`, and arrays are seldom copied.

    A frame that `may_fade` is one of a sequence, so its darkness is no sign of a wrong range.
    """
    given = options.space
    if options.pattern and (isinstance(image, Photo | str | os.PathLike) or options.order != "rgb"):
        raise GreycardError("pattern= is for an array that holds a Bayer mosaic, and takes the place of order=")
    if isinstance(image, Photo):
        return image if given is None else replace(image, space=given)
    if isinstance(image, str | os.PathLike):
        from greycard.files.stills import read_photo

        side, limit = long_side or preview_side(options), options.max_megapixels
        return read_photo(image, space=given, camera=options.camera, long_side=side, max_megapixels=limit)
    if not (options.pattern or isinstance(image, np.ndarray)) and hasattr(image, "getbands"):
        from greycard.files.formats.pillow import photo_from_pillow

        return photo_from_pillow(image, space=given)
    photo = _photo_of_array(arrays.native(np.asarray(image)), options, long_side or preview_side(options))
    arrays.check_values(photo, assumed=given is None, may_fade=may_fade)
    return photo


def _photo_of_array(array: np.ndarray, options: Options, long_side: int) -> Photo:
    if options.pattern is None:
        arrays.check_shape(array.shape)
        space = options.space or SRGB
        return Photo(mosaics.shifted(reordered(array, options.order), -mosaics.rgb_offsets(space), space), space)
    space = options.camera or options.space or UNKNOWN_SENSOR
    if space.rendered:
        raise GreycardError(f"a mosaic holds sensor data, so its space must be a Camera, not {space.name}")
    return Photo(mosaics.preview(array, options.pattern, space, long_side), space, (array.shape[0], array.shape[1]))


def reordered(pixels: np.ndarray, order: Order) -> np.ndarray:
    """Turn `order` into RGB, or back. Three channels give a view."""
    if order == "rgb":
        return pixels
    return pixels[..., ::-1] if pixels.shape[2] == 3 else np.take(pixels, [2, 1, 0, 3], axis=2)


def mask_for(photo: Photo, options: Options) -> np.ndarray | None:
    """Return the mask, after checking that it has the size of the upright original."""
    if options.mask is not None and options.mask.shape != photo.size:
        raise GreycardError(f"mask has shape {options.mask.shape}, but the image has {photo.size}")
    return options.mask
