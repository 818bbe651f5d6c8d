"""Keeping clipped highlights neutral.

A clipped channel was brighter than it reads, by an unknown amount. Scaling it like the others would
turn white pink or blue, so it is raised to the brightest channel of the corrected pixel.
"""

import cv2
import numpy as np

CLIP_FRACTION = 0.98


def lift_clipped(before: np.ndarray, after: np.ndarray, white_level: float, slope: float) -> None:
    """Mend (rows, width, 3) stored values in `after`, in place.

    Args:
        before: The same pixels before the correction.
        after: The corrected pixels.
        white_level: The stored value of the clip.
        slope: How fast the lift fades below the clip. Without a fade its edge would show.
    """
    clip = CLIP_FRACTION * white_level
    reach = clip - 0.4 * white_level / slope
    bright = np.flatnonzero(np.fmax.reduce(before.reshape(len(before), -1)) > reach)
    if not bright.size:
        return
    span = np.s_[:, bright[0] // 3 : bright[-1] // 3 + 1]
    before, after = before[span], after[span]
    if before.dtype.kind == "f":
        before = before.astype(np.float32)
    red, green, blue = cv2.split(after.astype(before.dtype, copy=False))
    brightest = np.maximum(np.maximum(red, green), blue)
    brightest = cv2.merge([brightest] * 3)
    floor = np.minimum(cv2.addWeighted(brightest, 1, before, slope, -slope * clip), brightest)
    # Never above the channel's own value, so that a correction of nothing changes nothing.
    limit = before if before.dtype.kind == "u" else before * np.maximum(brightest / white_level, 1)
    np.maximum(after, np.minimum(floor, limit, out=floor), out=after, casting="same_kind")
