"""Log chroma, u = log(R/G) and v = log(B/G), in which a change of light is a shift."""

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, Space

# A light outside a space's gamut keeps this share of its largest channel, so gains stay finite.
_LEAST_CHANNEL = 0.01


def uv_from_rgb(rgb: ArrayLike) -> np.ndarray:
    """Turn positive (..., 3) linear RGB into (..., 2) log chroma."""
    log_rgb = np.log(rgb)
    return log_rgb[..., ::2] - log_rgb[..., 1:2]


def rgb_from_uv(uv: ArrayLike) -> np.ndarray:
    """Turn (..., 2) log chroma into (..., 3) linear RGB with green = 1."""
    ratios = np.exp(uv)
    rgb = np.ones((*ratios.shape[:-1], 3))
    rgb[..., ::2] = ratios
    return rgb


def as_white(rgb: np.ndarray) -> np.ndarray:
    """Make (..., 3) linear RGB a usable light: positive, with green = 1."""
    largest = np.maximum(np.maximum(rgb[..., :1], rgb[..., 1:2]), rgb[..., 2:])
    positive = np.maximum(rgb, _LEAST_CHANNEL * largest)
    return positive / positive[..., 1:2]


def white_from_uv(uv: ArrayLike, space: Space) -> np.ndarray:
    """Turn (..., 2) reference log chroma into the (..., 3) white of that light in `space`."""
    return as_white(rgb_from_uv(uv) @ space.rgb_from_reference.T)


def uv_from_white(white: ArrayLike, space: Space) -> np.ndarray:
    """Turn (..., 3) linear RGB in `space` into (..., 2) reference log chroma."""
    return uv_from_rgb(as_white(np.asarray(white) @ space.reference_from_rgb.T))


def uv_from_xyz(xyz: ArrayLike) -> np.ndarray:
    """Turn (..., 3) XYZ into (..., 2) reference log chroma."""
    return uv_from_rgb(as_white(np.asarray(xyz) @ REFERENCE_FROM_XYZ.T))
