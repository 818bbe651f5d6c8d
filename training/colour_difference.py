"""How far apart two renderings of one photo look."""

import colour
import numpy as np


def delta_e(first: np.ndarray, second: np.ndarray, long_side: int = 100) -> float:
    """Return the mean ΔE2000 between two uint8 sRGB images, leaving out what is blacked out."""
    if np.array_equal(first, second):
        return 0.0
    step = max(first.shape) // long_side + 1
    first, second = first[::step, ::step], second[::step, ::step]
    labs = (colour.XYZ_to_Lab(colour.sRGB_to_XYZ(image[first.any(axis=-1)] / 255)) for image in (first, second))
    return float(colour.delta_E(*labs).mean())
