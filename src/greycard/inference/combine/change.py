"""What happened between two frames: a cut, a change of light, or only motion."""

from enum import Enum, auto

import numpy as np

from greycard.inference.combine.likeness import MILD_UV, UNSEEN_UV, Patches, match, overlaps, palette, sketch
from greycard.inference.combine.tuning import shipped

_DARK, _DARKER = 0.006, 0.1  # Of the white level, which is 18 of 255 in sRGB; and of the last lit frame.


class Change(Enum):
    NONE = auto()
    DARK = auto()  # The frame is black or blown out. The next is compared with the last that was lit.
    CUT = auto()  # A light that is switched on is one too.


class ChangeDetector:
    """Follows a stream of frames. `drift_uv` is the change of light that has been measured since the last cut."""

    def __init__(self) -> None:
        self.drift_uv = np.zeros(2)
        self._brightness, self._palette = 0.0, np.zeros(0)
        self._last: Patches | None = None
        self._anchor: Patches | None = None  # The frame at which `drift_uv` was last exact.

    def update(self, reference_rgb: np.ndarray) -> Change:
        """Take the next frame's thumbnail."""
        tuning, brightness = shipped(), float(reference_rgb[..., 1].mean())
        if self._last is not None and brightness <= min(_DARK, _DARKER * self._brightness):
            return Change.DARK
        patches, colours, cut = Patches(sketch(reference_rgb)), palette(reference_rgb), True
        if self._last is not None and self._anchor is not None:
            # Against an anchor, changes too slow to see between neighbours add up, and noise does not.
            found = match(self._anchor, patches)
            if found.share < 0.5 and self._anchor is not self._last:
                self._anchor, found = self._last, match(self._last, patches)
            overlap = overlaps(np.array([self._palette, colours]))[0, 1]
            cut = np.append(found.features, overlap) @ tuning.same_shot < 0
            if found.share >= 0.5 or found.is_same_view(tuning):
                size = np.hypot(*found.shift_uv)
                cut = size > MILD_UV or (cut and found.share < 0.5)
                if size > max(UNSEEN_UV, tuning.chance_shift * found.spread_uv):
                    self._anchor, self.drift_uv = patches, self.drift_uv + found.shift_uv
        if cut:
            self._anchor, self.drift_uv = patches, np.zeros(2)
        self._last, self._palette, self._brightness = patches, colours, brightness
        return Change.CUT if cut else Change.NONE
