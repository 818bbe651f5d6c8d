"""Whether a picture shows anything of its light. One colour cannot be told from a light of that colour."""

from typing import NamedTuple

import numpy as np

from greycard import data
from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.spaces import Space

FEWEST_PIXELS = 16
_BLOCK = 8


class Signs(NamedTuple):
    """What shows that a thumbnail holds a scene. training/blank.py sets the least of each.

    Attributes:
        level: The brightest block, as a share of the white level.
        variety: How far the blocks differ in colour, whatever the light and the exposure.
        structure: The variance of colour between blocks, over what the scatter within them explains; 1 for noise.
    """

    level: float
    variety: float
    structure: float


def signs_of(linear: np.ndarray, space: Space) -> Signs:
    """Measure a thumbnail that is not all holes."""
    side, peak = len(linear), linear.max()
    rgb = np.maximum(space.reference_from_rgb.astype(np.float32) @ (linear.reshape(-1, 3).T / peak), 1e-12)
    mean = rgb.mean(axis=1, keepdims=True)
    relative = rgb / np.maximum(mean, 1e-2 * mean.max())
    brightness = relative.mean(axis=0, keepdims=True)
    colour = relative - relative.mean(axis=1, keepdims=True) / brightness.mean() * brightness
    planes = np.vstack([colour, (colour**2).sum(axis=0), brightness, rgb[1]]).reshape(-1, side, side)
    pool = np.eye(side // _BLOCK, dtype=np.float32).repeat(_BLOCK, axis=1) / _BLOCK
    *colours, squares, means, levels = pool @ planes @ pool.T
    between, total = (float((each / (means + 1e-6)).sum()) for each in (np.square(colours).sum(axis=0), squares))
    within = max(total - between, 1e-9) / (_BLOCK**2 - 1)
    return Signs(peak * levels.max(), np.sqrt(between / means.sum()), between / within)


def shows_nothing(linear: np.ndarray, space: Space) -> bool:
    """Whether a thumbnail has too few usable pixels, is black, is of one colour, or holds only noise."""
    if np.count_nonzero(linear[..., 1]) < FEWEST_PIXELS:
        return True
    signs, least = signs_of(linear, space), data.load("blank")
    is_black = space.curve != LINEAR and signs.level < least["black"]  # Linear values may have any exposure.
    # A grainy but well-lit wall is a sensor's best guide to the light, and has no earlier balance to spoil.
    is_noise = signs.structure < least["structure"] and (space.rendered or signs.level < least["level"])
    return bool(is_black or is_noise or signs.variety < least["variety"])
