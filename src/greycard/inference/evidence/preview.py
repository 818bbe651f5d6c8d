"""Small views of a photo for finding faces, the same whatever its cast and exposure."""

from itertools import product

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.inference.thumbnail import planes_at

_SIDE_UNIT = 16  # The network's coarsest stride.
# Where each pixel's samples lie, along each axis from its centre. Reading every pixel would take ten times as long.
# With two samples and not four, noise hides dark faces in dim light.
_OFFSETS = (-0.25, 0.25)
_BRIGHTEST = 1e12  # Its square is still a float32.


def normalised(linear: np.ndarray) -> np.ndarray:
    """Turn (..., H, W) linear light into values in 0..1, with each channel's own level divided out.

    The curve never clips, so a lit face in a dark room keeps its features.
    """
    white = np.sqrt(np.square(linear).mean(axis=(-2, -1), keepdims=True))
    return np.sqrt(linear / (linear + (2 * white + 1e-30)))


def preview_size(photo: Photo, pixels: float) -> np.ndarray:
    """Return the (2,) width and height of a view of the whole photo with about so many pixels, or the photo's own."""
    size = np.array(photo.pixels.shape[1::-1])
    scale = min(np.sqrt(pixels / size.prod()), 1)
    return np.maximum(np.rint(size * scale / _SIDE_UNIT).astype(int), 1) * _SIDE_UNIT


def preview(photo: Photo, corner: np.ndarray, zoom: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return normalised (..., 3, height, width) views. Beyond the photo, its edge is repeated.

    Args:
        corner: (..., 2) x and y in the photo of each view's top left corner.
        zoom: (..., 2) the photo's pixels to one of each view's.
        size: (2,) the views' width and height.
    """
    starts, steps = (np.moveaxis(each, -1, 0)[..., None] for each in (corner, zoom))
    spreads = np.multiply.outer(_OFFSETS[:1] if (zoom == 1).all() else _OFFSETS, np.maximum(steps, 1)).swapaxes(0, 1)
    columns, rows = (
        np.clip(start + spread + (np.arange(count) + 0.5) * step, 0, length - 1).astype(np.intp)
        for start, spread, count, step, length in zip(
            starts, spreads, size, steps, photo.pixels.shape[1::-1], strict=True
        )
    )
    total = np.zeros((3, *corner.shape[:-1], size[1], size[0]), np.float32)
    for row, column in product(rows, columns):
        total += photo.space.decode(planes_at(photo.pixels, row[..., None], column[..., None, :])[:3])
    total[~((total > 0) & (total < _BRIGHTEST))] = 0
    return np.moveaxis(normalised(total), 0, -3)
