"""Pooling the beliefs of the frames of a shot.

The light is a slowly changing part plus the drift that `change.py` measures. Only the first is averaged, as log
densities, so a real change is followed at once while the scatter of single frames is removed. Frames of one scene
are not independent, so their weights add up to one and the doubt stays that of one frame.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import cos, exp, pi, sin

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.inference.belief import Belief
from greycard.inference.combine.pooling import moved, tabulated, with_others
from greycard.inference.estimate import Estimate
from greycard.inference.posterior import Grid

_MOST_FRAMES = 1024  # Either side; bounds memory whatever the timestamps say.
_GLIDE_SPEED = 4  # The glide takes a quarter as long as forgetting does.


@dataclass(frozen=True, eq=False)
class Reading:
    """What one frame says, in a form that can be averaged over its shot.

    Attributes:
        own: Its belief, or the estimate of a classic method.
        values: Without the drift: the log density on `grid` and the content, or the estimate's log chroma.
        grid: That of the shot's first belief.
    """

    own: Belief | Estimate
    values: np.ndarray
    grid: Grid | None = None

    @classmethod
    def of(cls, own: Belief | Estimate, drift_uv: np.ndarray, grid: Grid | None = None) -> "Reading":
        if isinstance(own, Estimate):
            return cls(own, uv_from_white(own.white, own.space) - drift_uv)
        grid = grid or own.posterior.grid
        log_density = tabulated(own.posterior, moved(grid, drift_uv))
        return cls(own, np.append(log_density, [] if own.content is None else own.content), grid)

    def pooled(self, values: np.ndarray, drift_uv: np.ndarray) -> Belief | Estimate:
        """Return what `own` becomes, given the mean `values` of its neighbours and the drift by now."""
        if isinstance(self.own, Estimate):
            return replace(self.own, white=white_from_uv(values + drift_uv, self.own.space))
        assert self.grid is not None
        log_density, content = np.split(values, [self.grid.size**2])
        posterior = with_others(self.own.posterior, moved(self.grid, drift_uv), log_density.reshape(self.grid.size, -1))
        return replace(self.own, posterior=posterior, content=content if content.size else None)


@dataclass(frozen=True, eq=False)
class Observation:
    """One frame before smoothing.

    Attributes:
        time_s: When it was taken; never earlier than the frame before.
        cut: Whether it starts a shot.
        reading: Its own, or that of an earlier frame of the shot.
        drift_uv: (2,) the measured change of light since the shot began.
        dark: Whether it shows nothing. It then has no say, and holds the balance.
    """

    time_s: float
    cut: bool
    reading: Reading
    drift_uv: np.ndarray
    dark: bool = False

    @property
    def values(self) -> np.ndarray:
        """What is averaged: the drift, and then the reading's values."""
        return np.concatenate([self.drift_uv, self.reading.values])


class CausalSmoother:
    """Averages the frames so far, forgetting them over `smoothing_s` seconds.

    Early in a shot the average is restless, so the answer glides towards it and does not follow each step.
    """

    def __init__(self, smoothing_s: float) -> None:
        self._smoothing_s, self._time_s, self._weight = smoothing_s, 0.0, 0.0
        self._mean = self._level = np.zeros(0)

    def update(self, frame: Observation) -> np.ndarray:
        if frame.cut:
            self._time_s, self._weight = frame.time_s, 1.0
            self._mean = self._level = frame.values
        elif not frame.dark:
            kept = exp((self._time_s - frame.time_s) / self._smoothing_s)
            self._time_s, self._weight = frame.time_s, kept * self._weight + 1
            self._mean = self._mean + (frame.values - self._mean) / self._weight
            self._level = self._mean + kept**_GLIDE_SPEED * (self._level - self._mean)
        return self._level


def smooth(frames: Iterable[Observation], smoothing_s: float) -> Iterator[tuple[Observation, np.ndarray]]:
    """Yield each frame with the mean values of its shot, over a raised cosine of `smoothing_s` seconds either side.

    As 1 + cos(a - b) = 1 + cos a cos b + sin a sin b, three running sums serve a window of any length.
    """
    past: deque[Observation] = deque()
    waiting: deque[Observation] = deque()
    sums = mean = np.zeros(0)

    def phases(frame: Observation) -> np.ndarray:
        angle = pi * (frame.time_s / smoothing_s % 2)
        return np.array([1, cos(angle), sin(angle)])

    def terms(frame: Observation) -> np.ndarray:
        return np.outer(phases(frame) * (not frame.dark), np.append(frame.values, 1))

    def settle() -> tuple[Observation, np.ndarray]:
        nonlocal sums, mean
        frame = waiting.popleft()
        while past and (past[0].time_s < frame.time_s - smoothing_s or len(past) > _MOST_FRAMES):
            sums -= terms(past.popleft())
        past.append(frame)
        if not frame.dark:
            total = phases(frame) @ sums
            mean = total[:-1] / total[-1]
        return frame, mean

    for frame in frames:
        while waiting and (frame.cut or frame.time_s > waiting[0].time_s + smoothing_s or len(waiting) > _MOST_FRAMES):
            yield settle()
        if frame.cut:
            past.clear()
        sums = terms(frame) if frame.cut else sums + terms(frame)
        waiting.append(frame)
    while waiting:
        yield settle()
