"""The review page's plot of temperature against tint, in SVG."""

from functools import cache

import cv2
import numpy as np

from greycard.colorimetry.chroma import uv_from_xyz
from greycard.colorimetry.spaces import xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.inference.estimate import CREDIBLE_MASS, Estimate
from greycard.inference.posterior import Posterior

WIDTH, HEIGHT = 480, 240
VIEW_BOX = f"0 0 {WIDTH} {HEIGHT + 28}"  # With room for the labels.
_WARMEST_MIRED, _COOLEST_MIRED, _LARGEST_DUV = 480.0, 30.0, 0.035
_CELL = 5
_TICKS_KELVIN = (2500, 3200, 4300, 6500, 14000)


def _x(cct_kelvin: float) -> float:
    return WIDTH * (_WARMEST_MIRED - 1e6 / cct_kelvin) / (_WARMEST_MIRED - _COOLEST_MIRED)


def position(light: Estimate) -> tuple[int, int]:
    """Return where a light is drawn; one that is off the plot sits on its edge."""
    y = HEIGHT / 2 * (1 - light.duv / _LARGEST_DUV)
    return round(min(max(_x(light.cct_kelvin), 0), WIDTH)), round(min(max(y, 0), HEIGHT))


@cache
def _lights_uv() -> np.ndarray:
    """(rows, columns, 2) reference log chroma at the middle of each cell of the plot."""
    across, down = ((np.arange(length // _CELL) + 0.5) * _CELL / length for length in (WIDTH, HEIGHT))
    mireds, duvs = _WARMEST_MIRED + across * (_COOLEST_MIRED - _WARMEST_MIRED), _LARGEST_DUV * (1 - 2 * down)
    return uv_from_xyz(xyz_from_xy([[xy_from_temperature(1e6 / mired, duv) for mired in mireds] for duv in duvs]))


def doubt_outline(posterior: Posterior) -> str:
    """Return an SVG path around the smallest region that holds 90% of the posterior. It may be in several parts."""
    lights, probabilities = posterior.support
    order = np.argsort(-probabilities)
    edge = lights[order[np.searchsorted(np.cumsum(probabilities[order]), CREDIBLE_MASS)]]
    above = (posterior.log_density(_lights_uv()) - posterior.log_density(edge[None])).astype(np.float32)
    inside = cv2.resize(above, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) >= 0
    contours, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = (cv2.approxPolyDP(contour, 0.7, closed=True).ravel() for contour in contours)
    return "".join(f"M{' '.join(map(str, polygon))}Z" for polygon in polygons)


def axes() -> str:
    """Return the backdrop that every plot on the page refers to."""
    ticks = "".join(
        f'<path d="M{_x(kelvin):.0f} 0v{HEIGHT}"/><text x="{_x(kelvin):.0f}" y="{HEIGHT + 23}">{kelvin} K</text>'
        for kelvin in _TICKS_KELVIN
    )
    return (
        '<svg class="definitions" aria-hidden="true"><linearGradient id="warmth"><stop stop-color="#f3d9b8"/>'
        '<stop offset=".72" stop-color="#f4f4f4"/><stop offset="1" stop-color="#cddcf6"/></linearGradient>'
        f'<g id="axes" class="axes"><rect width="{WIDTH}" height="{HEIGHT}" rx="6" fill="url(#warmth)"/>'
        f'<path d="M0 {HEIGHT // 2}h{WIDTH}"/>{ticks}<text class="side" x="8" y="22">green</text>'
        f'<text class="side" x="8" y="{HEIGHT - 10}">magenta</text></g></svg>'
    )
