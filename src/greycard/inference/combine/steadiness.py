"""Keeping one look through a shot, and summing up a clip.

A decision can be steep: a shot near the line between a wanted colour and a cast would be kept, fixed and kept
again. So each decision only nudges the shot's running answer, while the light itself is followed at once.
"""

from collections import Counter
from dataclasses import replace
from math import exp

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.inference.belief import Basis
from greycard.inference.combine.likeness import MILD_UV
from greycard.inference.estimate import Estimate
from greycard.notes import Note, Topic

_MEMORY = 8  # A look is remembered this many times as long as a frame is.
_MOST_NOTES = 100
_STEADY_DEG = 1.5


class Look:
    """The running answer of one shot: the mean decision, and how much of a change of light it removes.

    A mild drift is taken for the camera's balance at work. It is removed even where the light's colour is kept,
    and shows only slowly, or as far as it grows past `MILD_UV`.

    Args:
        time_s: When the shot begins.
        shown_uv: (2,) the drift whose look is held.
        smoothing_s: The first decision counts as this many seconds of later ones.
    """

    def __init__(self, time_s: float, shown_uv: np.ndarray, smoothing_s: float) -> None:
        self._time_s, self._shown_uv, self._smoothing_s, self._age_s = time_s, shown_uv, smoothing_s, smoothing_s
        self._means: np.ndarray | None = None

    def take(self, decided: Estimate, drift_uv: np.ndarray, fixed: bool = False) -> None:
        """Take a decision, made at this drift. `fixed` says that it chose a known light, which does not drift."""
        chosen = np.array([uv_from_white(decided.white, decided.space), decided.wanted_uv])
        light_uv = chosen[0] if decided.posterior is None else decided.posterior.median_uv
        rows = np.vstack([chosen, light_uv])
        self._moments = np.column_stack([rows, rows @ light_uv])
        self._level_uv, self._fixed = light_uv - drift_uv, fixed
        # A copy drops the cached support, which is larger than all else that a long list of estimates holds.
        self._decided = replace(decided, posterior=decided.posterior and replace(decided.posterior))

    def at(self, time_s: float, drift_uv: np.ndarray) -> Estimate:
        """Return the estimate for the next frame."""
        step_s, self._time_s = time_s - self._time_s, time_s
        longest_s = _MEMORY * self._smoothing_s
        self._age_s = min(self._age_s + step_s, longest_s)
        earlier = self._moments if self._means is None else self._means
        means = self._means = self._moments + exp(-step_s / self._age_s) * (earlier - self._moments)
        hidden_uv = (drift_uv - self._shown_uv) * exp(-step_s / longest_s)
        hidden_uv *= MILD_UV / max(np.hypot(*hidden_uv), MILD_UV)
        self._shown_uv = drift_uv - hidden_uv
        white_uv, wanted_uv = means[:2, :2]
        if not self._fixed:
            shares = np.clip(means[:2, 2:] / max(means[2, 2], 1e-30), 0, 1)  # By least squares, of the light.
            white_uv, wanted_uv = means[:2, :2] + shares * (self._level_uv + self._shown_uv - means[2, :2])
            white_uv = white_uv + hidden_uv
        return replace(self._decided, white=white_from_uv(white_uv, self._decided.space), wanted_uv=wanted_uv)


class Summary:
    """The mean light of a clip, gathered frame by frame in constant memory."""

    def __init__(self) -> None:
        self.frames, self._doubtful, self._sum_radius_deg = 0, 0, 0.0
        self._sum_direction = np.zeros(3)
        self._notes: Counter[Note] = Counter()
        self._bases: Counter[Basis] = Counter()

    def add(self, light: Estimate) -> None:
        self._space = light.space
        self.frames += 1
        self._doubtful += light.needs_review
        self._sum_direction += light.white / np.linalg.norm(light.white)
        self._sum_radius_deg += light.radius_deg
        self._bases[light.basis] += 1
        self._notes.update(note for note in light.notes if note in self._notes or len(self._notes) < _MOST_NOTES)

    def light(self) -> Estimate:
        """Return the mean light, with the mean doubt, and what holds for most of the frames."""
        notes = tuple(note for note, count in self._notes.items() if 2 * count > self.frames)
        white, radius_deg = self._sum_direction / self._sum_direction[1], self._sum_radius_deg / self.frames
        doubtful, basis = 2 * self._doubtful > self.frames, self._bases.most_common(1)[0][0]
        return Estimate(white, self._space, radius_deg, doubtful, notes=notes, basis=basis)

    def steady_light(self) -> Estimate:
        """Return the mean light as one for every frame. If it varies too much for that, it needs review."""
        light = self.light()
        spread_deg = np.degrees(np.arccos(min(np.linalg.norm(self._sum_direction) / self.frames, 1)))  # About the RMS.
        if spread_deg <= _STEADY_DEG:
            return light
        words = f"the light varies by {spread_deg:.1f} degrees within the clip, which one correction cannot follow"
        return replace(light, needs_review=True, notes=(*light.notes, Note(Topic.DOUBT, words)))
