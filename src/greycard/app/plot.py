"""Where lights lie on the pages' plot of temperature against tint."""

from dataclasses import replace
from functools import cache

import contourpy
import numpy as np

from greycard.colorimetry.chroma import uv_from_xyz
from greycard.colorimetry.spaces import xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.inference.estimate import CREDIBLE_MASS, Estimate
from greycard.inference.posterior import Posterior

WIDTH, HEIGHT = 480, 240
_WARMEST_MIRED, _COOLEST_MIRED, _LARGEST_DUV = 480.0, 30.0, 0.035
_CELL = 6
_ACROSS, _DOWN = np.arange(0, WIDTH + 1, _CELL), np.arange(0, HEIGHT + 1, _CELL)


def across(cct_kelvin: float) -> int:
    return round(WIDTH * (_WARMEST_MIRED - 1e6 / cct_kelvin) / (_WARMEST_MIRED - _COOLEST_MIRED))


def position(cct_kelvin: float, duv: float) -> tuple[int, int]:
    """Return where a light is drawn; one that is off the plot sits on its edge."""
    down = round(HEIGHT / 2 * (1 - duv / _LARGEST_DUV))
    return min(max(across(cct_kelvin), 0), WIDTH), min(max(down, 0), HEIGHT)


def as_shot(light: Estimate) -> Estimate | None:
    return None if light.as_shot is None else replace(light, white=light.as_shot)


@cache
def _lights_uv() -> np.ndarray:
    """(rows, columns, 2) reference log chroma at the corners of the plot's cells."""
    mireds = np.linspace(_WARMEST_MIRED, _COOLEST_MIRED, len(_ACROSS))
    duvs = np.linspace(_LARGEST_DUV, -_LARGEST_DUV, len(_DOWN))
    return uv_from_xyz(xyz_from_xy([[xy_from_temperature(1e6 / mired, duv) for mired in mireds] for duv in duvs]))


def doubt_outline(posterior: Posterior) -> str:
    """Return an SVG path around the smallest region that holds 90% of the posterior. It may be in several parts."""
    lights, probabilities = posterior.support
    order = np.argsort(-probabilities)
    edge = lights[order[np.searchsorted(np.cumsum(probabilities[order]), CREDIBLE_MASS)]]
    above = posterior.log_density(_lights_uv()) - posterior.log_density(edge[None])
    closed = np.pad(above, 1, constant_values=-1)  # A border of no width, so that every line is a ring.
    rings = contourpy.contour_generator(np.pad(_ACROSS, 1, "edge"), np.pad(_DOWN, 1, "edge"), closed).lines(0)
    return "".join(f"M{' '.join(map(str, np.asarray(ring).round().astype(int).ravel()))}Z" for ring in rings)
