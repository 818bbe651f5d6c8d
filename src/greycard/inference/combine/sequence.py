"""Smoothing the light over the frames of a shot.

The light is a slowly changing part plus the drift that `change.py` measures. Only the first is
averaged, so a real change is followed at once while the scatter of single frames is removed.
Frames of one scene are not independent, so the doubt stays that of one frame.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import exp, isfinite

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.inference.estimate import Estimate
from greycard.inference.posterior import Evidence, Posterior, Table

_MOST_FRAMES = 1024  # Either side; bounds memory whatever the timestamps say.
_MOST_NOTES = 100
_GLIDE_SPEED = 4  # The glide takes a quarter as long as forgetting does.


@dataclass(frozen=True, eq=False)
class Observation:
    """What is known of one frame before smoothing.

    Attributes:
        time_s: When it was taken; never earlier than the frame before.
        cut: Whether it starts a shot.
        estimate: Its own estimate, or that of a recent frame of the shot.
        level_uv: (2,) that estimate's light, less the drift when it was made.
        drift_uv: (2,) the measured change of light since the shot began.
    """

    time_s: float
    cut: bool
    estimate: Estimate
    level_uv: np.ndarray
    drift_uv: np.ndarray

    @property
    def weight(self) -> float:
        """The precision of the estimate, with a floor on the doubt so that no frame rules alone."""
        posterior, radius_deg = self.estimate.posterior, self.estimate.radius_deg
        if posterior is not None and not posterior.evidence:  # It counts only where no frame shows the light.
            return 1e-9
        return 1 / (radius_deg**2 + 3.0**2) if isfinite(radius_deg) else 1.0

    def at_level(self, level_uv: np.ndarray) -> Estimate:
        return moved(self.estimate, level_uv + self.drift_uv)


@dataclass(frozen=True, eq=False)
class _Shifted:
    evidence: Evidence
    shift_uv: np.ndarray

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        return self.evidence(uv - self.shift_uv)


def moved(estimate: Estimate, uv: np.ndarray) -> Estimate:
    """Return the estimate with its light, and its whole posterior, moved to `uv`."""
    posterior = estimate.posterior
    if posterior is not None:
        shift_uv = uv - uv_from_white(estimate.white, estimate.space)
        u, v = posterior.grid.origin_uv + shift_uv
        prior = Table(replace(posterior.grid, origin_uv=(u, v)), posterior.prior.log_values)
        posterior = Posterior(prior, tuple(_Shifted(term, shift_uv) for term in posterior.evidence))
    return replace(estimate, white=white_from_uv(uv, estimate.space), posterior=posterior)


class CausalSmoother:
    """Averages the frames so far, forgetting them over `smoothing_s` seconds.

    Early in a shot the average is restless, so the answer glides towards it and does not follow each step.
    """

    def __init__(self, smoothing_s: float) -> None:
        self._smoothing_s = smoothing_s
        self._time_s, self._weight, self._mean_uv, self._level_uv = 0.0, 0.0, np.zeros(2), np.zeros(2)

    def update(self, frame: Observation) -> Estimate:
        kept = 0.0 if frame.cut else exp((self._time_s - frame.time_s) / self._smoothing_s)
        self._time_s, self._weight = frame.time_s, kept * self._weight + frame.weight
        self._mean_uv = self._mean_uv + frame.weight / self._weight * (frame.level_uv - self._mean_uv)
        self._level_uv = self._mean_uv + kept**_GLIDE_SPEED * (self._level_uv - self._mean_uv)
        return frame.at_level(self._level_uv)


def smooth(frames: Iterable[Observation], smoothing_s: float) -> Iterator[Estimate]:
    """Yield each frame's light, averaged within its shot over a raised cosine of `smoothing_s` seconds either side."""
    waiting: deque[Observation] = deque()
    window = np.empty((0, 4))  # Time, weight and level of the frames in reach; it ends with those that wait.

    def settle() -> Estimate:
        nonlocal window
        window = window[-len(waiting) - _MOST_FRAMES :]
        frame = waiting.popleft()
        window = window[np.searchsorted(window[:, 0], frame.time_s - smoothing_s) :]
        phases = np.minimum(np.abs(window[:, 0] - frame.time_s) / smoothing_s, 1)
        weights = window[:, 1] * (1 + np.cos(np.pi * phases))
        return frame.at_level(weights @ window[:, 2:] / weights.sum())

    for frame in frames:
        while waiting and (frame.cut or frame.time_s > waiting[0].time_s + smoothing_s or len(waiting) > _MOST_FRAMES):
            yield settle()
        waiting.append(frame)
        window = np.vstack([window[:0] if frame.cut else window, [frame.time_s, frame.weight, *frame.level_uv]])
    while waiting:
        yield settle()


class Summary:
    """The mean light of a clip, gathered frame by frame in constant memory."""

    def __init__(self) -> None:
        self._frames, self._doubtful, self._sum_radius_deg = 0, 0, 0.0
        self._sum_direction = np.zeros(3)
        self._notes: Counter[str] = Counter()

    def add(self, light: Estimate) -> None:
        self._last = light
        self._frames += 1
        self._doubtful += light.needs_review
        self._sum_direction += light.white / np.linalg.norm(light.white)
        self._sum_radius_deg += light.radius_deg
        self._notes.update(note for note in light.notes if note in self._notes or len(self._notes) < _MOST_NOTES)

    @property
    def spread_deg(self) -> float:
        """About the root mean square angle between the frames' lights and their mean."""
        return float(np.degrees(np.arccos(min(np.linalg.norm(self._sum_direction) / self._frames, 1))))

    def light(self) -> Estimate:
        """Return the mean light, with the mean doubt, and what holds for most of the frames."""
        notes = tuple(note for note, count in self._notes.items() if 2 * count > self._frames)
        white, radius_deg = self._sum_direction / self._sum_direction[1], self._sum_radius_deg / self._frames
        return Estimate(white, self._last.space, radius_deg, 2 * self._doubtful > self._frames, notes=notes)
