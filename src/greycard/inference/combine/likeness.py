"""What two pictures share: their colours, or their very surfaces.

Two views of one surface give the difference between two lights far more exactly than either gives its light.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from greycard.inference.combine.tuning import Tuning

UNSEEN_UV = 0.003  # A shift that nobody can see: a level in 255.
MILD_UV = 0.15  # Up to here a shift may be a camera's automatic balance at work. Beyond it is another light.
LINK_ODDS = 100  # A wrong link between two photos tints a good one; a missed link only leaves it to itself.

_BINS = 24  # Over one unit of log chroma.
_DARKEST_SHARE = 0.03  # Of the mean; below it, chroma is mostly noise.
# The geometry of the search, in a sketch's pixels. Patches on a sparse lattice are sought at every place.
_SIDE, _PATCH, _STRIDE = 32, 6, 3
_PLACES = np.indices([_SIDE - _PATCH + 1] * 2).reshape(2, -1).T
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
    planes = np.moveaxis(reference_rgb / max(reference_rgb[..., 1].mean(), 1e-30), -1, 0).copy()
    planes[:, ~planes.any(axis=0)] = np.nan
    planes = (planes[:, ::2, ::2] + planes[:, ::2, 1::2] + planes[:, 1::2, ::2] + planes[:, 1::2, 1::2]) / 4
    red, green, blue = np.log(np.where(planes.min(axis=0) > _DARKEST_SHARE, planes, np.nan))
    return np.array([red - green, blue - green, green], np.float16)


class Patches:
    """Every patch of a sketch, ready for the search.

    Attributes:
        values: (places, 3, pixels) as in the sketch.
        means_uv: (places, 2).
        shapes: (places, features) unit vectors that neither cast nor exposure changes; zero if mostly holes.
            The last feature is 1 for a featureless patch, and near 0 for one with detail.
    """

    def __init__(self, sketched: np.ndarray) -> None:
        windows = sliding_window_view(sketched.astype(np.float32), (_PATCH, _PATCH), axis=(1, 2))
        self.values = np.moveaxis(windows, 0, 2).reshape(len(_PLACES), 3, -1)
        known = np.isfinite(self.values)
        filled, counts = np.where(known, self.values, 0), known[:, 0].sum(axis=1, dtype=np.float32)
        means = np.einsum("pcn->pc", filled) / np.maximum(counts, 1)[:, None]
        shapes = np.full((len(filled), filled[0].size + 1), _FLAT * _PATCH, np.float32)
        shapes[:, :-1] = ((filled - means[..., None]) * known).reshape(len(filled), -1)
        self.shapes = shapes * ((2 * counts > _PATCH**2) / np.sqrt(np.vecdot(shapes, shapes)))[:, None]
        self.means_uv = means[:, :2]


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
    sought = later.shapes[_SOUGHT]
    scores, each, flat = sought @ earlier.shapes.T, np.arange(len(sought)), sought[:, -1]
    # A featureless patch fits anywhere, so it stays where it is unless another place is clearly better.
    found = np.where(scores[each, _SOUGHT] > scores.max(axis=1) - flat**2 / 10, _SOUGHT, scores.argmax(axis=1))
    alike = np.maximum(scores[each, found], 0) ** 4
    moves, shifts = (
        pairs @ [1, 1j]
        for pairs in (_PLACES[found] - _PLACES[_SOUGHT], later.means_uv[_SOUGHT] - earlier.means_uv[found])
    )
    agree = (np.abs(moves[:, None] - moves) < _SLACK) & (np.abs(shifts[:, None] - shifts) < _FLAT)
    detail = alike * (1 - flat**2)
    members = agree[np.argmax(agree @ (detail + alike / len(alike) ** 0.5))] & (alike > 0)
    best = members & (alike >= (alike @ members) / max(members.sum(), 1) - 1e-6)
    changes = (later.values[_SOUGHT[best], :2] - earlier.values[found[best], :2]).swapaxes(0, 1).reshape(2, -1)
    count = np.count_nonzero(np.isfinite(changes[0]))
    if not count:
        return Match(0.0, 0.0, np.zeros(2), 0.0)
    low, middle, high = np.sort(changes)[:, [count // 4, count // 2, 3 * count // 4]].T  # NaN sorts last.
    share = float(alike @ members / np.count_nonzero(flat))
    return Match(share, float(detail @ members / len(alike)), middle.astype(float), float(np.hypot(*(high - low))))
