"""Laying a cast on a picture, as a camera's white balance would."""

import numpy as np

from greycard.colorimetry.spaces import SRGB


def with_gains(pixels, gains):
    """Multiply 8-bit sRGB by (3,) gains in linear light."""
    return np.rint(255 * SRGB.curve.encode((SRGB.decode(pixels) * gains).clip(0, 1))).astype(np.uint8)
