"""What happened between two frames: a cut, a change of light, or only motion."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from greycard.inference.combine.likeness import MILD_UV, UNSEEN_UV, Match, Patches, match, overlaps, palette, sketch
from greycard.inference.combine.tuning import shipped

_DARK, _DARKER = 0.006, 0.1  # Of the white level, which is 18 of 255 in sRGB; and of the last lit frame.


class Change(Enum):
    NONE = auto()
    DARK = auto()  # The frame is black or blown out. The next is compared with the last that was lit.
    CUT = auto()  # A light that is switched on is one too.


@dataclass(frozen=True, eq=False)
class _Anchor:
    """An earlier frame, with the drift by then, and the share of the next frame that was found in it."""

    patches: Patches
    drift_uv: np.ndarray
    share: float


class ChangeDetector:
    """Follows a stream of frames. `drift_uv` is the change of light that has been measured since the last cut.

    Frames are compared with an anchor for as long as they are like it. So changes too slow to see between
    neighbours add up, and noise does not.
    """

    def __init__(self) -> None:
        self.drift_uv = self._pace_uv = np.zeros(2)
        self._brightness, self._palette, self._frames_unchanged = 0.0, np.zeros(0), 0
        self._last: Patches | None = None
        self._anchor: _Anchor | None = None

    def update(self, reference_rgb: np.ndarray) -> Change:
        """Take the next frame's thumbnail."""
        brightness = float(reference_rgb[..., 1].mean())
        if self._last is not None and brightness <= min(_DARK, _DARKER * self._brightness):
            return Change.DARK
        patches, colours = Patches(sketch(reference_rgb)), palette(reference_rgb)
        goes_on = self._last is not None and self._follow(self._last, patches, colours)
        if not goes_on:
            self.drift_uv, self._pace_uv, self._frames_unchanged, self._anchor = np.zeros(2), np.zeros(2), 0, None
        self._last, self._palette, self._brightness = patches, colours, brightness
        return Change.NONE if goes_on else Change.CUT

    def _follow(self, last: Patches, patches: Patches, colours: np.ndarray) -> bool:
        """Measure the drift, and return whether the shot goes on."""
        tuning, (found, step_uv) = shipped(), self._compare(last, patches)
        self._frames_unchanged += 1
        if found.share < 0.5 and not found.is_same_view(tuning):
            overlap = overlaps(np.array([self._palette, colours]))[0, 1]
            return bool(np.append(found.features, overlap) @ tuning.same_shot > 0)
        size = np.hypot(*step_uv)
        as_before = np.hypot(*(step_uv - self._pace_uv * self._frames_unchanged)) < size / 2  # It needs no more proof.
        if size > UNSEEN_UV and (as_before or size > tuning.chance_shift * found.spread_uv):
            self.drift_uv, self._pace_uv = self.drift_uv + step_uv, step_uv / self._frames_unchanged
            self._frames_unchanged = 0
        return bool(size < MILD_UV)

    def _compare(self, last: Patches, patches: Patches) -> tuple[Match, np.ndarray]:
        """Return the match with the anchor, renewed if need be, and the change of light that `drift_uv` lacks."""
        if self._anchor and (found := match(self._anchor.patches, patches)).share > self._anchor.share / 2:
            return found, self._anchor.drift_uv + found.shift_uv - self.drift_uv
        found = match(last, patches)
        self._anchor = _Anchor(last, self.drift_uv, found.share)
        return found, found.shift_uv
