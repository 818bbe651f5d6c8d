"""Keeping clipped highlights neutral.

A clipped channel was brighter than it reads, by an unknown amount. Scaling it like the others would
turn white pink or blue, so it is raised to the brightest channel of the corrected pixel.
"""

import cv2
import numpy as np

CLIP_FRACTION = 0.98
_LARGEST_LIFT = 0.3  # Of the white level: what the fade below the clip has room for.
_BLOCK_COLUMNS = 64


def runs_past_white(linear: np.ndarray) -> bool:
    """Whether linear floats go above 1, which shows that 1 is not where they clip."""
    return bool(np.fmax.reduce(linear, axis=None) > 1.001)


def lift_clipped(before: np.ndarray, after: np.ndarray, white_level: float, doublings: int) -> None:
    """Mend contiguous (rows, width, 3) stored values in `after`, in place.

    Args:
        before: The same pixels before the correction.
        after: The corrected pixels.
        white_level: The stored value of the clip.
        doublings: Below the clip the lift fades with a slope of 2 to this power, so that its edge does not show.
    """
    rows, width, _ = before.shape
    clip = CLIP_FRACTION * white_level
    reach = before.dtype.type(clip - _LARGEST_LIFT * white_level / 2**doublings)
    bright = np.fmax.reduce(before.reshape(rows, -1)) > reach
    if not bright.any():
        return
    # Highlights are patchy, so only the blocks of columns that hold one are gathered and worked on.
    block = min(_BLOCK_COLUMNS, width)
    blocks = np.flatnonzero(np.logical_or.reduceat(bright, np.arange(0, 3 * width, 3 * block)))
    if len(blocks) * block > 0.8 * width:
        _lift(before.reshape(rows, -1), after.reshape(rows, -1), clip, white_level, doublings)
        return
    starts = np.minimum(blocks * block, width - block)
    shape, strides = (width - block + 1, rows, 3 * block), (before.strides[1], before.strides[0], before.itemsize)
    before, after = (np.ndarray(shape, each.dtype, each, strides=strides) for each in (before, after))
    lifted = after[starts]
    _lift(before[starts].reshape(len(starts), -1), lifted.reshape(len(starts), -1), clip, white_level, doublings)
    after[starts] = lifted


def _lift(before: np.ndarray, after: np.ndarray, clip: float, white_level: float, doublings: int) -> None:
    """Do the work on (rows, 3 * width) arrays."""
    whole = before.dtype.kind == "u"
    red, green, blue = cv2.split((after if whole else after.astype(np.float32)).reshape(len(after), -1, 3))
    brightest = np.maximum(np.maximum(red, green, out=red), blue, out=red)
    brightest = cv2.merge([brightest] * 3).reshape(after.shape)
    if whole:
        shortfall, limit = cv2.subtract(round(clip), before), before  # type: ignore[call-overload]
    else:
        shortfall = np.clip(clip - before, 0, np.inf, dtype=np.float32)
        limit = before * np.clip(brightest / white_level, 1, np.inf)
    for _ in range(doublings):  # Saturating additions are several times faster than one multiplication.
        cv2.add(shortfall, shortfall, shortfall)
    floor = cv2.subtract(brightest, shortfall, shortfall)
    # The limit keeps a channel at its own value or below, so that a correction of nothing changes nothing.
    np.maximum(after, np.minimum(floor, limit, out=floor), out=after, casting="same_kind")
