"""Clipped highlights in linear data."""

import numpy as np

CLIP_FRACTION = 0.98
_FADE_SLOPE = 16.0


def runs_past_white(linear: np.ndarray) -> bool:
    """Whether linear floats go above 1, which shows that 1 is not where they clip."""
    return bool(np.fmax.reduce(linear, axis=None, initial=0) > 1.001)


def lift_terms(clipped: bool, capped: bool) -> tuple[float, float, float]:
    """Return the last row of the terms of `kernels.scaled`.

    A clipped channel was brighter than it reads, by an unknown amount. Scaling it like the others would
    turn white pink or blue, so it is raised to the brightest channel of the corrected pixel, though never
    above its old share of that. Below the clip the lift fades, so that its edge does not show.

    Args:
        clipped: Whether the input stops at 1.
        capped: Whether the output must.
    """
    return CLIP_FRACTION if clipped else np.inf, _FADE_SLOPE, 1.0 if capped else np.inf
