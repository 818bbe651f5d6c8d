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


def planes_at(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the (channels, ...) values of an (H, W, channels) image at rows and columns that broadcast together.

    The usual layouts are read as one line, which is several times faster than the general way.
    """
    if image.strides[2] < 0:
        return planes_at(image[..., ::-1], rows, columns)[::-1]
    planes, places = image.transpose(2, 0, 1), rows * image.shape[1] + columns
    if planes.flags.c_contiguous:
        return planes.reshape(len(planes), -1).take(places, axis=1)
    packed = image.flags.c_contiguous
    return np.moveaxis(image.reshape(-1, len(planes)).take(places, axis=0) if packed else image[rows, columns], -1, 0)


def thumbnail(photo: Photo, mask: np.ndarray | None = None, side: int = SIDE, keep_clipped: bool = False) -> np.ndarray:
    """Return (side, side, 3) float32 linear RGB in the photo's own space, each pixel the mean of four samples.

    Pixels that are no evidence are zero: black, clipped, transparent, not finite or outside `mask`.
    With `keep_clipped` it is the picture as a person sees it: black and clipped pixels stay, and a small
    picture is interpolated. In memory each channel is a plane.
    """
    (rows, down), (columns, across) = (_taps(length, side, keep_clipped) for length in photo.pixels.shape[:2])
    places = rows[:, None, :, None], columns[:, None]  # One whole picture for each of a pixel's four samples.
    stored = planes_at(photo.pixels, *places)
    linear = photo.space.decode(stored[:3])
    tests = [np.isfinite(linear).all(axis=0)] if stored.dtype.kind == "f" else []
    if not keep_clipped:
        largest = linear.max(axis=0)
        tests.append(largest > 0)
        if photo.space.clips(stored.dtype) or not runs_past_white(np.where(np.all(tests, axis=0), largest, 0)):
            tests.append(largest <= CLIP_FRACTION)
    if len(stored) == 4:
        tests.append(stored[3] >= (np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1) / 2)
    if mask is not None:
        tests.append(planes_at(mask[..., None], *places)[0])

    with np.errstate(invalid="ignore"):
        pairs = linear[:, 0] * down[0, :, None] + linear[:, 1] * down[1, :, None]
        mean = pairs[:, 0] * across[0] + pairs[:, 1] * across[1]
    mean.clip(_KEPT_BLACK if keep_clipped else 0, np.inf, out=mean)
    if tests:
        np.copyto(mean, 0, where=~np.all(tests, axis=(0, 1, 2)))  # One bad sample spoils its pixel.
    return mean.transpose(1, 2, 0)
