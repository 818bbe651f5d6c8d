"""The small linear image from which the scene is judged."""

import cv2
import numpy as np

from greycard.colorimetry.highlights import CLIP_FRACTION, runs_past_white
from greycard.colorimetry.photo import Photo

SIDE = 64
# Each pixel is the mean of four samples near its centre. A mean over the whole cell would mix
# surfaces, and would have to read the whole image.
_SAMPLE_POSITIONS = (np.arange(SIDE)[:, None] + [0.375, 0.625]).ravel() / SIDE


def _sample(image: np.ndarray) -> np.ndarray:
    rows, columns = ((_SAMPLE_POSITIONS * length).astype(np.intp) for length in image.shape[:2])
    if image.flags.c_contiguous:  # Several times faster than the general way.
        return image.reshape(-1, *image.shape[2:]).take(rows[:, None] * image.shape[1] + columns, axis=0)
    return image[rows[:, None], columns]


def thumbnail(photo: Photo, mask: np.ndarray | None = None) -> np.ndarray:
    """Return (SIDE, SIDE, 3) float32 linear RGB in the photo's own space.

    Pixels that are no evidence are zero: black, clipped, transparent, not finite or outside `mask`.
    """
    stored = _sample(photo.pixels)
    linear = photo.space.decode(np.ascontiguousarray(stored[..., :3]))
    red, green, blue = cv2.split(linear)
    largest = np.maximum(np.maximum(red, green), blue)
    usable = (largest > 0) & np.isfinite(largest) & np.isfinite(np.minimum(np.minimum(red, green), blue))
    if photo.space.clips(stored.dtype) or not runs_past_white(np.where(usable, largest, 0)):
        usable &= largest <= CLIP_FRACTION
    if stored.shape[2] == 4:
        usable &= stored[..., 3] >= (np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1) / 2
    if mask is not None:
        usable &= _sample(mask)
    linear[~usable] = np.nan  # One bad sample spoils its pixel.
    mean = cv2.resize(linear, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.fmax(mean, 0)
