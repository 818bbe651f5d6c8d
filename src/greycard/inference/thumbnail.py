"""The small linear image from which the scene is judged."""

from functools import lru_cache

import numpy as np

from greycard.colorimetry.highlights import CLIP_FRACTION, runs_past_white
from greycard.colorimetry.photo import Photo

SIDE = 64
_KEPT_BLACK = 1e-30  # Not zero, which marks a hole.


@lru_cache(maxsize=32)
def _taps(length: int, side: int, smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, side) positions that each pixel reads along one axis, and their weights.

    They lie near its centre. A mean over the whole cell would mix surfaces, and would have to read the whole image.
    """
    if smooth and length < 2 * side:
        centres = ((np.arange(side) + 0.5) * length / side - 0.5).clip(0, length - 1)
        neighbours, weights = [np.floor(centres), np.ceil(centres)], [1 - centres % 1, centres % 1]
        return np.array(neighbours, np.intp), np.array(weights, np.float32)
    positions = (np.arange(side) + np.array([[0.375], [0.625]])) / side * length
    return positions.astype(np.intp), np.full((2, side), 0.5, np.float32)


def _samples(image: np.ndarray, side: int, smooth: bool) -> np.ndarray:
    """Return (4 * side, side, ...) values: one whole picture for each of a pixel's four samples."""
    rows, columns = (_taps(length, side, smooth)[0] for length in image.shape[:2])
    rows, columns = rows[:, None, :, None], columns[:, None]
    if image.flags.c_contiguous:  # Several times faster than the general way.
        taken = image.reshape(-1, *image.shape[2:]).take(rows * image.shape[1] + columns, axis=0)
    else:
        taken = image[rows, columns]
    return taken.reshape(4 * side, side, *image.shape[2:])


def thumbnail(photo: Photo, mask: np.ndarray | None = None, side: int = SIDE, keep_clipped: bool = False) -> np.ndarray:
    """Return (side, side, 3) float32 linear RGB in the photo's own space, each pixel the mean of four samples.

    Pixels that are no evidence are zero: black, clipped, transparent, not finite or outside `mask`.
    With `keep_clipped` it is the picture as a person sees it: black and clipped pixels stay, and a small
    picture is interpolated.
    """
    stored = _samples(photo.pixels, side, keep_clipped)
    linear = photo.space.decode(np.ascontiguousarray(stored[..., :3]))
    red, green, blue = np.moveaxis(linear, -1, 0)
    largest, usable = np.maximum(np.maximum(red, green), blue), np.ones(red.shape, bool)
    if stored.dtype.kind == "f":
        usable = np.isfinite(largest) & np.isfinite(np.minimum(np.minimum(red, green), blue))
    if not keep_clipped:
        usable &= largest > 0
        if photo.space.clips(stored.dtype) or not runs_past_white(np.where(usable, largest, 0)):
            usable &= largest <= CLIP_FRACTION
    if stored.shape[2] == 4:
        usable &= stored[..., 3] >= (np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1) / 2
    if mask is not None:
        usable &= _samples(mask, side, keep_clipped)

    down, across = (_taps(length, side, keep_clipped)[1] for length in photo.pixels.shape[:2])
    with np.errstate(invalid="ignore"):
        rows = linear.reshape(2, 2, side, 3 * side)
        columns = rows[0] * down[0, :, None] + rows[1] * down[1, :, None]
        mean = (columns[0] * across[0].repeat(3) + columns[1] * across[1].repeat(3)).reshape(side, side, 3)
    mean.clip(_KEPT_BLACK if keep_clipped else 0, np.inf, out=mean)
    mean[~usable.reshape(4, side, side).all(axis=0)] = 0  # One bad sample spoils its pixel.
    return mean
