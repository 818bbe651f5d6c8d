"""The posterior over each part of a light prior, and Newton's method for its peak."""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np

from greycard.spectral.lights import LightPrior
from greycard.spectral.marginal import Evaluate, Likelihood

_LOG_INTENSITY_SD = 5.0  # Flat in effect, yet proper.
_DIFFERENCE_STEP = 0.01  # In posterior SDs.
_STEP_SIZES = np.array([0, 4, 2, 1, 0.6, 0.3, 0.1, 0.03, 0.005, 0.0005])
_STARTS = 512
_MOST_STEPS = 200
_PATIENCE = 6  # Steps over which a part that lags far behind must show that it is catching up.
_HOPELESS_NATS = 25.0


@dataclass(frozen=True, eq=False)
class Target:
    """The log posterior on some parts of a prior, in coordinates where each part is standard normal.

    Coordinates are (parts, size, N): first the light's shape, then one for each of the (count, sensors) `gain_axes`,
    along which the logs of the channels' gains may be wrong, and last, if `free_intensity`, the log of the intensity.
    """

    prior: LightPrior
    likelihood: Likelihood
    free_intensity: bool
    gain_axes: np.ndarray
    parts: np.ndarray

    @cached_property
    def frames(self) -> np.ndarray:
        return self.prior.frames[self.parts]

    @cached_property
    def precision(self) -> np.ndarray:
        """(size,) of the prior."""
        return np.array([1.0] * self._gain_rows.stop + [_LOG_INTENSITY_SD**-2] * self.free_intensity)

    @cached_property
    def _evaluate(self) -> Evaluate:
        return self.likelihood.over(self.frames)

    @property
    def _gain_rows(self) -> slice:
        return slice(self.prior.dimension, self.prior.dimension + len(self.gain_axes))

    def gains(self, coordinates: np.ndarray) -> np.ndarray:
        """(parts, sensors, N) the factor on each channel."""
        return np.exp(np.clip(self.gain_axes.T @ coordinates[:, self._gain_rows], -50, 50))

    def factor(self, coordinates: np.ndarray) -> np.ndarray:
        """(parts, N) the factor on the light."""
        return np.exp(np.clip(coordinates[:, -1], -50, 50) * self.free_intensity)

    def shapes(self, coordinates: np.ndarray) -> np.ndarray:
        """(parts, bands, N) the lights, before that factor."""
        return self.frames.mT @ self._weights(coordinates)

    def log_likelihood(self, coordinates: np.ndarray) -> np.ndarray:
        return self._evaluate(self._weights(coordinates) * self.factor(coordinates)[:, None], self.gains(coordinates))

    def log_density(self, coordinates: np.ndarray) -> np.ndarray:
        """(parts, N), with no regard to negative power."""
        log_prior = self.prior.log_heights[self.parts, None] - 0.5 * self.precision @ coordinates**2
        return log_prior + self.log_likelihood(coordinates)

    def __reduce__(self) -> tuple[type, tuple]:
        return Target, tuple(getattr(self, field.name) for field in fields(self))  # Without the cached function.

    def _weights(self, coordinates: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ones_like(coordinates[:, :1]), coordinates[:, : self.prior.dimension]], axis=1)


def find_peaks(
    target: Target, *, barrier: float, tolerance: float, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each part's (parts, size) peak, a (parts, size, size) root of its covariance, and its log mass.

    The power is kept positive by adding `barrier` times its log at each wavelength. Where the peak
    presses against zero, the barrier's curvature also gives the posterior's width.
    """
    parts, size = len(target.parts), len(target.precision)
    offsets, to_derivatives = _differences(size)
    peak = _best_draw(target) if start is None else start
    root = np.tile(np.eye(size), (parts, 1, 1))
    slopes = np.pad(target.frames[:, 1:], ((0, 0), (0, size - target.prior.dimension), (0, 0)))
    unlit = (target.frames[:, 0] <= 0)[..., None]  # Where every light of a part is zero, there is no wall.
    heights: list[np.ndarray] = []
    for _ in range(_MOST_STEPS):
        derivatives = target.log_likelihood(peak[..., None] + root @ offsets) @ to_derivatives
        curvatures, axes = np.linalg.eigh(-derivatives[:, size:].reshape(parts, size, size))
        walls = root.mT @ (slopes / np.where(unlit, np.inf, target.shapes(peak[..., None])).mT)
        gradient = (
            derivatives[:, :size] + barrier * walls.sum(axis=2) - np.vecdot(root.mT, (target.precision * peak)[:, None])
        )
        precision = (axes * np.abs(curvatures)[:, None]) @ axes.mT + barrier * walls @ walls.mT
        whitening = np.linalg.inv(np.linalg.cholesky(precision + (root.mT * target.precision) @ root))
        root, gradient = root @ whitening.mT, np.vecdot(whitening, gradient[:, None])

        trials = peak[..., None] + np.vecdot(root, gradient[:, None])[..., None] * _STEP_SIZES
        power, log_density = np.where(unlit, 1, target.shapes(trials)), target.log_density(trials)
        scores = log_density + barrier * np.log(np.maximum(power, 1e-300)).sum(axis=1)
        best = np.argmax(np.where((power > 0).all(axis=1) & np.isfinite(scores), scores, -np.inf), axis=1)
        peak, height = trials[np.arange(parts), :, best], log_density[np.arange(parts), best]
        heights.append(height)
        progress = height - heights[-_PATIENCE] if len(heights) >= _PATIENCE else np.inf
        hopeless = height + 5 * progress < height.max() - _HOPELESS_NATS
        if ((np.vecdot(gradient, gradient) < tolerance) | (best == 0) | hopeless).all():
            break
    return peak, root, height + np.linalg.slogdet(root).logabsdet


def _best_draw(target: Target) -> np.ndarray:
    """Return each part's best of some fixed draws from its prior, so that the climb misses the lesser peaks."""
    parts, size = len(target.parts), len(target.precision)
    draws = np.tile(np.random.default_rng(0).standard_normal((size, max(_STARTS // parts, 16))), (parts, 1, 1))
    draws[..., 0] = 0
    draws[:, target.prior.dimension :] = 0
    scores = np.where((target.shapes(draws) > 0).all(axis=1), target.log_density(draws), -np.inf)
    return draws[np.arange(parts), :, scores.argmax(axis=1)]


@cache
def _differences(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (size, N) offsets, and the matrix that turns the values there into a gradient and a Hessian."""
    unit, pairs = np.eye(size), list(combinations_with_replacement(range(size), 2))
    offsets = _DIFFERENCE_STEP * np.array(
        [np.zeros(size), *-unit, *((unit[i] + unit[j]) / (1 + (i == j)) for i, j in pairs)]
    )
    squares = (offsets[:, :, None] * offsets[:, None]).reshape(len(offsets), -1) / 2
    return offsets.T, np.linalg.pinv(np.hstack([np.ones((len(offsets), 1)), offsets, squares]), rtol=1e-10)[1:].T
