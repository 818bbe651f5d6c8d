"""What happened between two frames: a cut, a change of light, or only motion."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from greycard.inference.combine.likeness import MILD_UV, UNSEEN_UV, Match, Patches, match, overlaps, palette, sketch
from greycard.inference.combine.tuning import shipped
from greycard.inference.thumbnail import SIDE

_DARK, _DARKER = 0.006, 0.1  # Of the white level, which is 18 of 255 in sRGB; and of the last lit frame.
_BLOCKS, _STILL = 8, 0.1  # Blocks to a side; and the mean change in their logs below which nothing has happened.
_STEADY_FRAMES = 4  # Motion can hide a change of light from a frame or two.
_POOL = np.eye(_BLOCKS, dtype=np.float32).repeat(SIDE // _BLOCKS, axis=1)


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


def _log_blocks(reference_rgb: np.ndarray) -> np.ndarray:
    """Return the (3, blocks) logs of a thumbnail's mean colours."""
    means = (_POOL @ reference_rgb.transpose(2, 0, 1) @ _POOL.T).reshape(3, -1)
    return np.log(np.maximum(means, 1e-3 * means.mean() + 1e-30))


def _is_still(changes: np.ndarray) -> bool:
    """Whether the blocks have hardly moved, and their median change of chroma cannot be seen."""
    shift_uv = np.sort(changes[::2] - changes[1])[:, _BLOCKS**2 // 2]
    return bool(np.abs(changes).mean() < _STILL and np.hypot(*shift_uv) < UNSEEN_UV)


class ChangeDetector:
    """Follows a stream of frames. `drift_uv` is the change of light that has been measured since the last cut.

    Frames are compared with an anchor for as long as they are like it. So changes too slow to see between
    neighbours add up, and noise does not. While the light is steady, a frame is passed over if at a glance it is
    the last that was compared.
    """

    def __init__(self) -> None:
        self.drift_uv = self._pace_uv = np.zeros(2)
        self._brightness, self._frames_unchanged = 0.0, 0
        self._thumbnail = self._blocks = np.zeros(0)
        self._last: Patches | None = None
        self._anchor: _Anchor | None = None

    def update(self, reference_rgb: np.ndarray) -> Change:
        """Take the next frame's thumbnail."""
        brightness = float(reference_rgb[..., 1].mean())
        if self._last is not None and brightness <= min(_DARK, _DARKER * self._brightness):
            return Change.DARK
        blocks = _log_blocks(reference_rgb)
        self._frames_unchanged += 1
        if self._last is not None and self._frames_unchanged > _STEADY_FRAMES and _is_still(blocks - self._blocks):
            return Change.NONE
        patches = Patches(sketch(reference_rgb))
        goes_on = self._last is not None and self._follow(self._last, patches, reference_rgb)
        if not goes_on:
            self.drift_uv, self._pace_uv, self._frames_unchanged, self._anchor = np.zeros(2), np.zeros(2), 0, None
        self._last, self._thumbnail, self._blocks, self._brightness = patches, reference_rgb, blocks, brightness
        return Change.NONE if goes_on else Change.CUT

    def _follow(self, last: Patches, patches: Patches, reference_rgb: np.ndarray) -> bool:
        """Measure the drift, and return whether the shot goes on."""
        tuning, (found, step_uv) = shipped(), self._compare(last, patches)
        if found.share < 0.5 and not found.is_same_view(tuning):
            overlap = overlaps(np.array([palette(self._thumbnail), palette(reference_rgb)]))[0, 1]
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
