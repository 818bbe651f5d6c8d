"""Correcting one image in memory."""

import os
from typing import Any

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.workflows.inputs import Image, as_photo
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
    """Return a white-balanced copy of an image."""
    if isinstance(image, str | os.PathLike):
        from greycard.workflows.still import balanced_pixels

        return balanced_pixels(
            image, light=light, strength=strength, warmth_mired=warmth_mired, space=space, **as_estimate
        )
    photo = as_photo(image, space, order)
    result = correction_for(light_of(photo, light, **as_estimate), strength, warmth_mired).apply(photo.pixels)
    return np.ascontiguousarray(result[..., [2, 1, 0, 3][: result.shape[2]]]) if order == "bgr" else result
