"""Scenes under two lights whose shares are known."""

import numpy as np

from greycard.colorimetry.spaces import SRGB, Space
from greycard.inference.estimate import Estimate

LAMP, WINDOW = np.array([1.5, 1, 0.45]), np.array([0.75, 1, 1.45])
WHITES = np.array([LAMP, WINDOW])


def window(height: int, width: int) -> np.ndarray:
    """Return (height, width, 2) shares: a window with one slanting side. No turn or flip leaves it the same."""
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    inside = (y > 0.113) & (y < 0.559) & (x > 0.507 + 0.1 * y) & (x < 0.931)
    return np.stack([~inside, inside], axis=-1).astype(np.float32)


def shrunk(shares: np.ndarray, factor: int) -> np.ndarray:
    return shares.reshape(-1, factor, shares.shape[1] // factor, factor, shares.shape[2]).mean(axis=(1, 3))


def lit(surfaces: np.ndarray | float, shares: np.ndarray, space: Space = SRGB, dtype: type = np.uint8) -> np.ndarray:
    """Return stored values of linear surfaces. The window is three times as bright as the lamp."""
    encoded = space.curve.encode(np.minimum(surfaces * (shares @ WHITES) * (shares @ [[0.2], [0.6]]), 1))
    return (encoded * np.iinfo(dtype).max + 0.5 if np.dtype(dtype).kind == "u" else encoded).astype(dtype)


def mixed_light(shares: np.ndarray, space: Space = SRGB, whites: np.ndarray = WHITES) -> Estimate:
    return Estimate(whites[0], space, lights=tuple(Estimate(white, space) for white in whites), shares=shares)


def tint(pixels: np.ndarray) -> np.ndarray:
    """Return how far each pixel is from grey, in levels of 255."""
    top = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    return np.ptp(pixels[..., :3], axis=-1) * (255 / top)
