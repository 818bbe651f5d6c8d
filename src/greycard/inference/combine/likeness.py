"""What two pictures share: their colours, or their very surfaces.

Two views of one surface give the difference between two lights far more exactly than either gives its light.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from greycard.inference.combine.tuning import Tuning

UNSEEN_UV = 0.003  # A shift that nobody can see: a level in 255.
MILD_UV = 0.15  # Up to here a shift may be a camera's automatic balance at work. Beyond it is another light.
LINK_ODDS = 100  # A wrong link between two photos tints a good one; a missed link only leaves it to itself.

_BINS = 24  # Over one unit of log chroma.
_DARKEST_SHARE = 0.03  # Of the mean; below it, chroma is mostly noise.
# The geometry of the search, in a sketch's pixels. Patches on a sparse lattice are sought at every place.
_SIDE, _PATCH, _STRIDE = 32, 6, 3
_PLACES = np.indices([_SIDE - _PATCH + 1] * 2).reshape(2, -1).T
_PIXELS = np.add.outer(np.indices([_PATCH] * 2).reshape(2, -1).T @ [_SIDE, 1], _PLACES @ [_SIDE, 1])  # Of each place.
_POINTS = (_PLACES @ [1, 1j]).astype(np.complex64)
_SOUGHT = np.flatnonzero((_PLACES % _STRIDE == 1).all(axis=1))
# Two patches of one scene move alike: but for rounding, and a quarter of their distance for zoom, tilt and parallax.
_SLACK = 1.5 + np.linalg.norm(_PLACES[_SOUGHT, None] - _PLACES[_SOUGHT], axis=-1) / 4
_FLAT = 0.03  # A patch whose logs vary by less is featureless, like any other such.


def palette(reference_rgb: np.ndarray, shift_uv: np.ndarray | float = 0.0) -> np.ndarray:
    """Return the uint8 root histogram of a thumbnail's log chroma less `shift_uv`, wrapped around to stay small."""
    pixels = reference_rgb.reshape(-1, 3).T
    logs = np.log(pixels[:, pixels.min(axis=0) > 0]).T
    cells = np.floor((logs[:, ::2] - logs[:, 1:2] - shift_uv) * (2 * _BINS)).astype(np.intp) % (2 * _BINS)
    counts = np.bincount(cells[:, 0] * 2 * _BINS + cells[:, 1], minlength=4 * _BINS**2).reshape(2 * _BINS, -1)
    for _ in range(2):  # Bins of three half-steps overlap, so that a colour at an edge counts in both.
        counts = (counts[::2] + counts[1::2] + np.roll(counts[1::2], 1, axis=0)).T
    return np.rint(255 * np.sqrt(counts.ravel() / max(counts.max(), 1))).astype(np.uint8)


def overlaps(palettes: np.ndarray) -> np.ndarray:
    """Return the (..., n, n) Bhattacharyya coefficients, from 0 to 1, of (..., n, bins) palettes."""
    roots = palettes.astype(np.float32)
    roots /= np.maximum(np.linalg.norm(roots, axis=-1, keepdims=True), 1)
    return roots @ roots.mT


def sketch(reference_rgb: np.ndarray) -> np.ndarray:
    """Return a (64, 64, 3) thumbnail as (3, 32, 32) float16 u, v and log brightness; NaN where it shows nothing."""
    planes = reference_rgb.transpose(2, 0, 1) / max(reference_rgb[..., 1].mean(), 1e-30)
    planes = np.where(planes.any(axis=0), planes, np.nan)
    rows = planes[:, ::2] + planes[:, 1::2]
    planes = (rows[..., ::2] + rows[..., 1::2]) / 4
    red, green, blue = np.log(np.where(planes.min(axis=0) > _DARKEST_SHARE, planes, np.nan))
    return np.array([red - green, blue - green, green], np.float16)


class _Described(NamedTuple):
    """Patches, ready for the search.

    Attributes:
        shapes: (features, places) unit vectors that neither cast nor exposure changes; zero if mostly holes.
            The last feature is 1 for a featureless patch, and near 0 for one with detail.
        means_uv: (places,) as complex numbers.
    """

    shapes: np.ndarray
    means_uv: np.ndarray


class Patches:
    """The patches of a sketch: the few that are `sought` in another, and those `everywhere` among which others are."""

    def __init__(self, sketched: np.ndarray) -> None:
        self.values = sketched.astype(np.float32).reshape(3, -1)

    @cached_property
    def sought(self) -> _Described:
        return self._described(_PIXELS[:, _SOUGHT])

    @cached_property
    def everywhere(self) -> _Described:
        return self._described(_PIXELS)

    def _described(self, pixels: np.ndarray) -> _Described:
        known = np.isfinite(self.values[0])
        filled, known = np.where(known, self.values, 0).take(pixels, axis=1), known.astype(np.float32).take(pixels)
        counts = known.sum(axis=0)
        means = filled.sum(axis=1) / np.maximum(counts, 1)
        shapes = np.full((3 * len(pixels) + 1, len(counts)), _FLAT * _PATCH, np.float32)
        np.multiply(filled - means[:, None], known, out=shapes[:-1].reshape(filled.shape))
        shapes *= (2 * counts > len(pixels)) / np.sqrt(np.einsum("fp,fp->p", shapes, shapes))
        return _Described(shapes, means[0] + 1j * means[1])


@dataclass(frozen=True, eq=False)
class Match:
    """The patches of one picture that were found in another, and that agree on how they moved and changed.

    Attributes:
        share: Their share of all that were sought, each counted as far as it is alike.
        detail: The same, counting only those with detail; two blank walls need not be one wall.
        shift_uv: (2,) the median change of their pixels' chroma.
        spread_uv: Its interquartile range.
    """

    share: float
    detail: float
    shift_uv: np.ndarray
    spread_uv: float

    @property
    def features(self) -> np.ndarray:
        return np.array([1, np.sqrt(self.detail), np.sqrt(self.share)])

    def is_same_view(self, tuning: Tuning, odds: float = 1.0) -> bool:
        """Whether the match favours one scene over two by more than `odds`."""
        return bool(self.features[:2] @ tuning.same_view > np.log(odds))


def match(earlier: Patches, later: Patches) -> Match:
    """Seek patches of `later` in `earlier`, whatever the cast of each."""
    sought, among, each = later.sought, earlier.everywhere, np.arange(len(_SOUGHT))
    # A row of places at a time: one large product would wake OpenBLAS's threads, which then spin on every core.
    rows = among.shapes.reshape(len(among.shapes), _SIDE - _PATCH + 1, -1).swapaxes(0, 1)
    scores, flat = (sought.shapes.T @ rows).swapaxes(0, 1).reshape(len(each), -1), sought.shapes[-1]
    # A featureless patch fits anywhere, so it stays where it is unless another place is clearly better.
    found = np.where(scores[each, _SOUGHT] > scores.max(axis=1) - flat**2 / 10, _SOUGHT, scores.argmax(axis=1))
    alike = np.maximum(scores[each, found], 0) ** 4
    moves, shifts = _POINTS[found] - _POINTS[_SOUGHT], sought.means_uv - among.means_uv[found]
    agree = (np.abs(moves[:, None] - moves) < _SLACK) & (np.abs(shifts[:, None] - shifts) < _FLAT)
    detail = alike * (1 - flat**2)
    members = agree[np.argmax(agree @ (detail + alike / len(alike) ** 0.5))] & (alike > 0)
    best = members & (alike >= (alike @ members) / max(members.sum(), 1) - 1e-6)
    before, after = (_PIXELS[:, places[best]].ravel() for places in (found, _SOUGHT))
    changes = later.values[:2].take(after, axis=1) - earlier.values[:2].take(before, axis=1)
    count = np.count_nonzero(np.isfinite(changes[0]))
    if not count:
        return Match(0.0, 0.0, np.zeros(2), 0.0)
    low, middle, high = np.sort(changes)[:, [count // 4, count // 2, 3 * count // 4]].T  # NaN sorts last.
    share = float(alike @ members / np.count_nonzero(flat))
    return Match(share, float(detail @ members / len(alike)), middle.astype(float), float(np.hypot(*(high - low))))
