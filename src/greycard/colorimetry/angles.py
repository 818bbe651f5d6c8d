"""Angular errors between lights."""

import numpy as np
from numpy.typing import ArrayLike


def angle_deg(first_rgb: ArrayLike, second_rgb: ArrayLike) -> np.ndarray:
    """Return the angle between (..., 3) vectors: the recovery error of an estimated light."""
    first, second = np.asarray(first_rgb, dtype=np.float64), np.asarray(second_rgb, dtype=np.float64)
    cosine = np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def reproduction_angle_deg(estimate_rgb: ArrayLike, truth_rgb: ArrayLike) -> np.ndarray:
    """Return how far from grey a white surface ends up when balanced by `estimate_rgb`."""
    return angle_deg(np.divide(truth_rgb, estimate_rgb), np.ones(3))
