"""The small linear image from which the scene is judged."""

from functools import lru_cache, reduce

import numpy as np

from greycard.colorimetry.highlights import CLIP_FRACTION, runs_past_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space

SIDE = 64
_KEPT_BLACK = 1e-30  # Not zero, which marks a hole.
_CACHE_LINE = 64  # Bytes.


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
    """Return the (channels, *rows.shape, *columns.shape) values of an (H, W, channels) image where they cross.

    The usual layouts are read as lines of single values, which is several times faster than the general way.
    """
    if image.strides[2] < 0:
        return planes_at(image[..., ::-1], rows, columns)[::-1]
    (_, width, count), down, across = image.shape, rows.reshape(-1, 1), columns.ravel()
    band, planes = image[:, across.min() : across.max() + 1], image.transpose(2, 0, 1)
    if planes.flags.c_contiguous:
        picked = planes.reshape(count, -1).take(down * width + across, axis=1)
    elif band[0].flags.c_contiguous and band[0].nbytes < _CACHE_LINE * len(across):  # Whole rows are read in any case.
        places = count * (across - across.min()) + np.arange(count)[:, None]
        picked = band[down].reshape(len(down), -1).take(places, axis=1).swapaxes(0, 1)
    elif image.flags.c_contiguous:
        picked = image.reshape(-1, count).take(down * width + across, axis=0).transpose(2, 0, 1)
    else:
        picked = planes[:, down, across]
    return picked.reshape(count, *rows.shape, *columns.shape)


def decoded(stored: np.ndarray, space: Space, keep_clipped: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return (3 or 4, ...) stored values as (3, ...) linear light, and the (...) tests that evidence must pass."""
    linear = space.decode(stored[:3])
    tests = [np.isfinite(linear).all(axis=0)] if stored.dtype.kind == "f" else []
    if not keep_clipped:
        largest = linear.max(axis=0)
        tests.append(largest > 0)
        if space.clips(stored.dtype) or not runs_past_white(np.where(np.all(tests, axis=0), largest, 0)):
            tests.append(largest <= CLIP_FRACTION)
    if len(stored) == 4:
        tests.append(stored[3] >= (np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1) / 2)
    return linear, tests


def thumbnail(photo: Photo, mask: np.ndarray | None = None, side: int = SIDE, keep_clipped: bool = False) -> np.ndarray:
    """Return (side, side, 3) float32 linear RGB in the photo's own space, each pixel the mean of four samples.

    Pixels that are no evidence are zero: black, clipped, transparent, not finite or outside `mask`.
    With `keep_clipped` it is the picture as a person sees it: black and clipped pixels stay, and a small
    picture is interpolated. In memory each channel is a plane.
    """
    (rows, down), (columns, across) = (_taps(length, side, keep_clipped) for length in photo.pixels.shape[:2])
    linear, tests = decoded(planes_at(photo.pixels, rows, columns), photo.space, keep_clipped)
    if mask is not None:
        tests.append(planes_at(mask[..., None], rows, columns)[0])
    with np.errstate(invalid="ignore"):
        pairs = linear[:, 0] * down[0, :, None, None] + linear[:, 1] * down[1, :, None, None]
        mean = pairs[:, :, 0] * across[0] + pairs[:, :, 1] * across[1]
    np.maximum(mean, _KEPT_BLACK if keep_clipped else 0, out=mean)
    if tests:
        usable = reduce(np.logical_and, tests)  # One bad sample spoils its pixel.
        np.copyto(mean, 0, where=~(usable[0] & usable[1]).all(axis=1))
    return mean.transpose(1, 2, 0)


def in_reference(linear: np.ndarray, space: Space) -> np.ndarray:
    """Return a thumbnail in the reference space, with each channel still a plane."""
    planes = space.reference_from_rgb.astype(np.float32) @ linear.reshape(-1, 3).T
    return planes.T.reshape(linear.shape)
