"""What happened between two frames: a cut, a change of light, or only motion.

Two views of one surface give the change of light far more exactly than either gives the light.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from greycard.colorimetry.spaces import Space

_LEAST_PIXELS = 200
_DARKEST_SHARE = 0.03  # Of the mean; below it, chroma is mostly noise.
_SAME_VIEW_CORRELATION = 0.75
_CLOSE_VIEW_CORRELATION = 0.9
# The better two shapes agree, the larger the Hellinger distance between histograms that makes a cut.
_CUT_CORRELATIONS, _CUT_DISTANCES = (0.65, 0.8, 0.92), (0.2, 0.35, 0.6)
_SUDDEN_UV = 0.045
_LEAST_UV = 0.003


@dataclass(frozen=True, eq=False)
class View:
    """A thumbnail, ready for comparison.

    Attributes:
        values: (side, side, 3) float32 reference u, v and log brightness; NaN where there is no evidence.
        shape: (side, side) float32 picture that a change of light or exposure leaves alone.
        histogram: Square roots of the shares of pixels in bins of chroma and brightness; all zero if blank.
    """

    values: np.ndarray
    shape: np.ndarray
    histogram: np.ndarray

    @classmethod
    def of(cls, linear: np.ndarray, space: Space) -> "View":
        red, green, blue = cv2.split(cv2.transform(linear, space.reference_from_rgb))
        mean = float(green.mean()) + 1e-12
        usable = np.minimum(np.minimum(red, green), blue) > _DARKEST_SHARE * mean
        red, green, blue = (np.log(np.where(usable, channel / mean, np.nan)) for channel in (red, green, blue))
        values = cv2.merge([red - green, blue - green, green])
        shape = cv2.GaussianBlur(np.sqrt(linear[..., 1] / (linear[..., 1].mean() + 1e-12)), (0, 0), 1.0)
        counts = cv2.calcHist([values], [0, 1, 2], usable.view(np.uint8), [32, 32, 4], [-2, 2, -2.5, 1.5, -4, 4])
        counts = cv2.GaussianBlur(counts.reshape(32, 32, 4), (3, 3), 0).ravel()
        total = counts.sum()
        return cls(values, shape, np.sqrt(counts / total) if total >= _LEAST_PIXELS else 0 * counts)

    @property
    def blank(self) -> bool:
        return not self.histogram.any()


@dataclass(frozen=True, eq=False)
class Match:
    """Two views laid over each other.

    Attributes:
        correlation: Of their shapes, where they overlap.
        shift_uv: (2,) the change of light that their surfaces agree on; zero if there is none.
        travel: How far the picture moved, as a share of its side.
    """

    correlation: float
    shift_uv: np.ndarray
    travel: float

    @property
    def close(self) -> bool:
        return self.correlation > _CLOSE_VIEW_CORRELATION and self.travel < 0.25


def match(earlier: View, later: View) -> Match:
    """Align two views by their best translation, and compare them."""
    side = len(later.shape)
    reach = side // 4
    scores = cv2.matchTemplate(earlier.shape, later.shape[reach:-reach, reach:-reach], cv2.TM_CCOEFF_NORMED)
    right, down = (position - reach for position in cv2.minMaxLoc(scores)[3])
    # The middle of the frame may follow a subject that moves before a still background.
    correlation, down, right = max(
        (_correlation(*_overlap(earlier.shape, later.shape, *move)), *move) for move in {(down, right), (0, 0)}
    )
    travel = max(abs(down), abs(right)) / side
    before, after = _overlap(earlier.values, later.values, down, right)
    changes = cv2.subtract(after, before).reshape(-1, 3).T[:2]
    count = np.count_nonzero(np.isfinite(changes[0]))
    if correlation < _SAME_VIEW_CORRELATION or count < _LEAST_PIXELS:
        return Match(correlation, np.zeros(2), travel)
    low, middle, high = np.sort(changes, axis=1)[:, [count // 4, count // 2, 3 * count // 4]].T  # NaN sorts last.
    agreed = np.hypot(*middle) > max(_LEAST_UV, 0.5 * np.hypot(*(high - low)))
    return Match(correlation, middle.astype(np.float64) * agreed, travel)


def _overlap(earlier: np.ndarray, later: np.ndarray, down: int, right: int) -> tuple[np.ndarray, np.ndarray]:
    def part(image: np.ndarray, top: int, left: int) -> np.ndarray:
        return image[max(top, 0) : len(image) + min(top, 0), max(left, 0) : len(image) + min(left, 0)]

    return part(earlier, down, right), part(later, -down, -right)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's correlation; two featureless pictures count as alike."""
    first, second, floor = (first - first.mean()).ravel(), (second - second.mean()).ravel(), 1e-5 * first.size
    return float((first @ second + floor) / np.sqrt((first @ first + floor) * (second @ second + floor)))


class ChangeDetector:
    """Follows a stream of views. `drift_uv` is the change of light that has been measured since the last cut."""

    def __init__(self) -> None:
        self.drift_uv = np.zeros(2)
        self._last: View | None = None
        self._anchor: View | None = None  # The view at which `drift_uv` was last exact.

    def is_cut(self, view: View) -> bool:
        """Take the next view, and say whether it starts a shot. A light that is switched on starts one too."""
        last, self._last = self._last, view
        if last is None or self._anchor is None or last.blank or view.blank:
            cut = last is None or last.blank != view.blank
        else:
            # Against an anchor, changes too slow to see between neighbours add up, and noise does not.
            found = match(self._anchor, view)
            if not found.close and self._anchor is not last:
                self._anchor, found = last, match(last, view)
            distance = np.sqrt(max(1 - float(last.histogram @ view.histogram), 0))
            limit = np.interp(found.correlation, _CUT_CORRELATIONS, _CUT_DISTANCES)
            cut = bool(np.hypot(*found.shift_uv) > _SUDDEN_UV or distance > limit)
            if found.shift_uv.any():
                self._anchor, self.drift_uv = view, self.drift_uv + found.shift_uv
        if cut:
            self._anchor, self.drift_uv = view, np.zeros(2)
        return cut
