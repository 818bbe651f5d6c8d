"""Why the light in a picture has the colour that it has.

Each explanation, such as "a sunset" or "a preset for lamps", is a Gaussian over lights. What the picture shows sets how
likely each is beforehand, and the posterior then says how well each fits.
"""

from enum import IntEnum

import numpy as np

from greycard import data
from greycard.inference.posterior import log_gaussians

_LATTICE_SD = 0.02  # Half a cell of the grid, so that no explanation falls between its nodes.


class Verdict(IntEnum):
    RIGHT = 0  # The light is about white.
    MOOD = 1  # Its colour is part of the subject: a sunset, a stage, a candle.
    MADE = 2  # Someone chose the colours: a graphic, a toned print, a stained slide.
    CAST = 3  # Its colour is unwanted.


def verdict_chances(content: np.ndarray, casts_uv: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return the probability of each `Verdict`, given a picture's content and a posterior on (N, 2) casts."""
    fitted = data.load("rendered")
    spreads = fitted["covariances_uv"] + _LATTICE_SD**2 * np.eye(2)
    logs = log_gaussians(casts_uv, fitted["centres_uv"], spreads) + content[:, None]
    chances = np.bincount(fitted["verdicts"], np.exp(logs - logs.max()) @ probabilities)
    return chances / chances.sum()
