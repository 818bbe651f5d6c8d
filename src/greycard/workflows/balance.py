"""Correcting one image in memory."""

import os
from typing import Any

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.workflows.inputs import Image, as_photo, reordered
from greycard.workflows.light import Light, correction_for, light_of


def balance(
    image: Image,
    *,
    light: Light = None,
    strength: float = 1.0,
    warmth_mired: float = 0,
    space: Space | str | None = None,
    order: str = "rgb",
    **as_estimate: Any,
) -> np.ndarray:
    """Return a white-balanced copy of an image.

    An array keeps its shape, type, channel order and alpha. A file comes back upright, and a raw
    file developed to sRGB.

    Args:
        image: As for `estimate`.
        light: What to remove: None to estimate it, an `Estimate` of any image, the light's linear
            RGB in the image's own space, or a temperature in kelvin.
        strength: The share of the correction to make, from 0 to 2.
        warmth_mired: How much warmer than neutral to leave the picture; negative is cooler.
        space: As for `estimate`.
        order: As for `estimate`.
        as_estimate: The other arguments of `estimate`.
    """
    if isinstance(image, str | os.PathLike):
        from greycard.workflows.still import balanced_pixels

        pixels = balanced_pixels(
            image, light=light, strength=strength, warmth_mired=warmth_mired, space=space, **as_estimate
        )
        return np.ascontiguousarray(reordered(pixels, order))
    photo = as_photo(image, space, order)
    correction = correction_for(light_of(photo, light, **as_estimate), strength, warmth_mired)
    if photo.pixels.shape[2] == 4:
        return np.ascontiguousarray(reordered(correction.apply(photo.pixels), order))
    result = np.empty(photo.pixels.shape, photo.pixels.dtype)
    correction.apply(photo.pixels, out=reordered(result, order))
    return result
