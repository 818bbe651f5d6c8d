"""Where a ColorChecker's 24 patches lie in a photo: found by their squares and colours, or from four corners.

A chart's place is a (3, 3) homography from a patch's (column, row) to (x, y) as fractions of the picture.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ
from greycard.errors import GreycardError
from greycard.inference.evidence.lattices import homography_between, lattices, project
from greycard.spectral import builtin
from greycard.spectral.builtin import COLORCHECKER_PLACES
from greycard.spectral.rendering import render
from greycard.spectral.spectra import Spectra

_LONG_SIDES = (250, 500, 1000, 2000)
_STEEPEST_PLAIN = (0.16, 0.08, 0.32, 0.04)  # Steps in log value, over two pixels, that a plain square stays under.
_LEAST_MATCH_FOUND, _LEAST_MATCH_MARKED = 0.7, 0.6
# How many cells the marked corners may lie beyond the corner patches' centres: from those to the card's own corners.
_MARGINS = (0.0, 0.25, 0.45, 0.65, 0.85, 1.1, 1.35)
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_MIDDLE = COLORCHECKER_PLACES.mean(axis=0)
_HOW = "auto, four corners X1,Y1,...,X4,Y4, or a box X,Y,WIDTH,HEIGHT"


@dataclass(frozen=True, eq=False)
class ChartMark:
    """What the user says of a chart: its (4, 2) corners in pixels, or None to have it found."""

    corners: np.ndarray | None = None

    @classmethod
    def of(cls, where: Any) -> Self:
        """Take "auto", four corners in any order, or a box; numbers may also be given as text."""
        if isinstance(where, list) and len(where) == 1:
            return cls.of(where[0])
        if isinstance(where, cls):
            return where
        if where is True or (isinstance(where, str) and where.strip().lower() in ("auto", "all")):
            return cls()
        try:
            values = np.array(re.findall(r"[^,;\s()\[\]]+", where) if isinstance(where, str) else where, float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.shape not in ((4,), (8,), (4, 2)) or not np.isfinite(values).all():
            raise GreycardError(f"the one chart of a photo is marked by {_HOW}, not {where!r:.80}")
        corners = values[:2] + values[2:] * (_CORNERS > 0) if values.size == 4 else values.reshape(4, 2)
        corners = corners[np.argsort(np.arctan2(*(corners - corners.mean(axis=0)).T[::-1]))]
        sides = corners - np.roll(corners, 1, axis=0)
        if (np.linalg.det(np.stack([np.roll(sides, 1, axis=0), sides], axis=1)) < 1).any():
            raise GreycardError(f"a chart's corners must enclose it, which {corners.tolist()} do not")
        return cls(corners)


@cache
def chart_colours() -> np.ndarray:
    """Return the (24, 3) patches under D65 in the reference space, where white is (1, 1, 1)."""
    light, observer = builtin.light("D65"), builtin.sensor("cie-1931")
    patches, white = builtin.surfaces("colorchecker"), Spectra([380, 780], [1, 1])
    return (
        render(light, patches, observer) @ REFERENCE_FROM_XYZ.T / (REFERENCE_FROM_XYZ @ render(light, white, observer))
    )


def spread_over_patches(place: np.ndarray, reach: float, count: int) -> np.ndarray:
    """Return (24, count², 2) points that reach so many cells from each patch's centre."""
    offsets = np.stack(np.meshgrid(*[np.linspace(-reach, reach, count)] * 2), axis=-1).reshape(-1, 2)
    return project(place, COLORCHECKER_PLACES[:, None] + offsets)


def locate_chart(photo: Photo, mark: ChartMark) -> np.ndarray:
    """Return the chart's place, or raise an error that says why there is none."""
    if mark.corners is None:
        for place, match in _found(photo):
            if match > _LEAST_MATCH_FOUND:
                return place
        raise GreycardError(
            "no ColorChecker was found: if the photo has one, give its corners as chart=X1,Y1,...,X4,Y4"
        )
    corners, scored = mark.corners / photo.size[::-1], []
    for turn, mirror, margins in product(range(4), (1, -1), product(_MARGINS, repeat=2)):
        outline = _MIDDLE + _CORNERS * (_MIDDLE + margins)
        place = homography_between(outline, np.roll(corners[::mirror], turn, axis=0))
        scored.append((spread_over_patches(place, 0.3, 3), place))
    colours = _colours_at(photo, np.array([points for points, _ in scored]))
    matches, unevenness = _match(colours.mean(axis=2)), np.log(colours).std(axis=2).mean(axis=(1, 2))
    best = np.argmax(matches - 2 * unevenness)
    if matches[best] < _LEAST_MATCH_MARKED:
        height, width = photo.size
        raise GreycardError(f"no ColorChecker's 24 patches lie within the chart's corners, in {width}x{height} pixels")
    return scored[best][1]


def _found(photo: Photo) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the best place on each lattice in the photo, from coarse to fine, and how well its colours match."""
    nodes = np.stack(np.meshgrid(*[np.arange(-5, 6)] * 2, indexing="ij"), axis=-1)
    for factor in dict.fromkeys(max(round(max(photo.pixels.shape) / side), 1) for side in _LONG_SIDES):
        steps, to_fractions = _steps(photo, factor), np.diag([*(factor / np.array(photo.pixels.shape[1::-1])), 1])
        for steepest in _STEEPEST_PLAIN:
            for lattice in lattices(steps < steepest):
                colours = _colours_at(photo, project(to_fractions @ lattice, nodes[:, :, None] + 0.15 * _CORNERS))
                layouts, cells = _layouts()
                matches = _match(colours.mean(axis=2)[cells[..., 0] + 5, cells[..., 1] + 5])
                yield to_fractions @ lattice @ layouts[matches.argmax()], matches.max()


@cache
def _layouts() -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3, 3) ways to lay a chart over a lattice's origin, mirrored too, and their (N, 24, 2) cells."""
    turns = [np.diag(signs)[::swap] for signs in product((1, -1), repeat=2) for swap in (1, -1)]
    layouts = [
        np.vstack([np.column_stack([turn, -turn @ at]), [0, 0, 1]]) for turn in turns for at in COLORCHECKER_PLACES
    ]
    return np.array(layouts), np.array([project(each, COLORCHECKER_PLACES) for each in layouts]).astype(np.intp)


def _steps(photo: Photo, factor: int) -> np.ndarray:
    """Return how steeply the log of any channel changes at each pixel of a copy `factor` times smaller."""
    rows, columns = (length // factor * factor for length in photo.pixels.shape[:2])
    taps = product(range(factor // 4, factor, max(factor // 2, 1)), repeat=2)
    linear = np.mean([_linear(photo, photo.pixels[y:rows:factor, x:columns:factor]) for y, x in taps], axis=0)
    steps = np.full(linear.shape[:2], np.inf, np.float32)
    if min(steps.shape) > 2:
        logs = np.moveaxis(np.log(linear + 0.03 * linear.mean(axis=(0, 1))), -1, 0).copy()
        down, across = logs[:, 2:, 1:-1] - logs[:, :-2, 1:-1], logs[:, 1:-1, 2:] - logs[:, 1:-1, :-2]
        steps[1:-1, 1:-1] = np.sqrt((down**2 + across**2).max(axis=0))
    return steps


def _linear(photo: Photo, stored: np.ndarray) -> np.ndarray:
    return np.fmin(np.fmax(photo.space.decode(np.ascontiguousarray(stored[..., :3])), 1e-12), 1e12)


def _colours_at(photo: Photo, points: np.ndarray) -> np.ndarray:
    """Return positive (..., 3) reference RGB at (..., 2) points; beyond the picture, at its edge."""
    size = np.array(photo.pixels.shape[1::-1])
    columns, rows = np.clip(points.reshape(-1, 2) * size, 0, size - 1).astype(np.intp).T
    colours = _linear(photo, photo.pixels[rows, columns][None])[0] @ photo.space.reference_from_rgb.T
    return np.maximum(colours, 0.01 * np.abs(colours).mean(axis=0)).reshape(*points.shape[:-1], 3)


def _match(colours: np.ndarray) -> np.ndarray:
    """Return how (..., 24, 3) colours correlate with the chart's, mostly by hue: 1 at best, under any light."""

    def patterns(rgb: np.ndarray) -> Iterator[np.ndarray]:
        logs = np.log(rgb) - np.log(rgb).mean(axis=-2, keepdims=True)
        for pattern in (logs - logs.mean(axis=-1, keepdims=True), logs.mean(axis=-1, keepdims=True)):
            yield pattern / (np.linalg.norm(pattern, axis=(-2, -1), keepdims=True) + 1e-9)

    hue, lightness = (
        np.sum(a * b, axis=(-2, -1)) for a, b in zip(patterns(colours), patterns(chart_colours()), strict=True)
    )
    return 0.75 * hue + 0.25 * lightness
