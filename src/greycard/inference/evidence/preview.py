"""Small views of a photo for finding faces, the same whatever its cast and exposure."""

import numpy as np

from greycard.colorimetry.photo import Photo

_SIDE_UNIT = 16  # The network's coarsest stride.
# Where each pixel's samples lie, as (x, y) from its centre. Reading every pixel would take ten times as long.
# With only two, noise hides dark faces in dim light.
_SAMPLES = np.array([(-0.25, -0.25), (0.25, -0.25), (-0.25, 0.25), (0.25, 0.25)])
_BRIGHTEST = 1e12  # Its square is still a float32.


def normalised(linear: np.ndarray) -> np.ndarray:
    """Turn (3, H, W) linear light into values in 0..1, with each channel's own level divided out.

    The curve never clips, so a lit face in a dark room keeps its features.
    """
    white = np.sqrt(np.square(linear).mean(axis=(1, 2), keepdims=True))
    return np.sqrt(linear / (linear + (2 * white + 1e-30)))


def preview_size(photo: Photo, pixels: float) -> np.ndarray:
    """Return the (2,) width and height of a view of the whole photo with about so many pixels, or the photo's own."""
    size = np.array(photo.pixels.shape[1::-1])
    scale = min(np.sqrt(pixels / size.prod()), 1)
    return np.maximum(np.rint(size * scale / _SIDE_UNIT).astype(int), 1) * _SIDE_UNIT


def preview(photo: Photo, corner: np.ndarray, zoom: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return a normalised (3, height, width) view. Beyond the photo, its edge is repeated.

    Args:
        corner: (2,) x and y in the photo of the view's top left corner.
        zoom: (2,) the photo's pixels to one of the view's.
        size: (2,) the view's width and height.
    """
    pixels, total = photo.pixels, np.zeros((3, size[1], size[0]), np.float32)
    for offset in _SAMPLES[:1] if (zoom == 1).all() else np.maximum(zoom, 1) * _SAMPLES:
        columns, rows = (
            np.clip(start + (np.arange(count) + 0.5) * step, 0, length - 1).astype(np.intp)
            for start, count, step, length in zip(corner + offset, size, zoom, pixels.shape[1::-1], strict=True)
        )
        if pixels.flags.c_contiguous:  # Several times faster than the general way.
            stored = pixels.reshape(-1, pixels.shape[2]).take(rows[:, None] * pixels.shape[1] + columns, axis=0)
        else:
            stored = pixels[rows[:, None], columns]
        total += photo.space.decode(stored).transpose(2, 0, 1)[:3]
    return normalised(np.where((total > 0) & (total < _BRIGHTEST), total, 0))
