"""Small views of a photo for finding faces, the same whatever its cast and exposure."""

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.inference.thumbnail import planes_at

_SIDE_UNIT = 16  # The network's coarsest stride.
# Where each pixel's samples lie, along each axis from its centre. Reading every pixel would take ten times as long.
# With two samples and not four, noise hides dark faces in dim light.
_OFFSETS = np.array([[-0.25], [0.25]])
_BRIGHTEST = 1e12  # Its square is still a float32.


def normalised(linear: np.ndarray) -> np.ndarray:
    """Turn (..., H, W) linear light into values in 0..1, with each channel's own level divided out.

    The curve never clips, so a lit face in a dark room keeps its features.
    """
    lines = linear.reshape(*linear.shape[:-2], 1, -1)
    white = np.sqrt(np.vecdot(lines, lines) / lines.shape[-1])[..., None]
    shares = linear + (2 * white + 1e-30)
    return np.sqrt(np.divide(linear, shares, out=shares), out=shares)


def preview_size(photo: Photo, pixels: float) -> np.ndarray:
    """Return the (2,) width and height of a view of the whole photo with about so many pixels, or the photo's own."""
    size = np.array(photo.pixels.shape[1::-1])
    scale = min(np.sqrt(pixels / size.prod()), 1)
    return np.maximum(np.rint(size * scale / _SIDE_UNIT).astype(int), 1) * _SIDE_UNIT


def preview(photo: Photo, corners: np.ndarray, zooms: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return normalised (views, 3, height, width) views. Beyond the photo, its edge is repeated.

    Args:
        corners: (views, 2) x and y in the photo of each view's top left corner.
        zooms: (views, 2) the photo's pixels to one of each view's.
        size: (2,) the views' width and height.
    """
    starts, steps, pixels = corners.T[..., None, None], zooms.T[..., None, None], photo.pixels
    columns, rows = (
        np.minimum(np.maximum(start + (np.arange(count) + 0.5) * step, 0), length - 1).astype(np.intp)
        for start, count, step, length in zip(
            starts + _OFFSETS * np.maximum(steps, 1), size, steps, pixels.shape[1::-1], strict=True
        )
    )
    totals = np.zeros((len(corners), 3, size[1], size[0]), np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for total, down, across in zip(totals, rows, columns, strict=True):
            for stored in planes_at(pixels, down, across)[:3].swapaxes(0, 1):  # Halves stay in the cache.
                pair = photo.space.decode(stored)
                total += pair[:, :, 0]
                total += pair[:, :, 1]
    if not (totals.min() >= 0 and totals.max() < _BRIGHTEST):
        totals[~((totals > 0) & (totals < _BRIGHTEST))] = 0
    return normalised(totals)
