"""Loss functions, their Bayes risk and its minimiser: Brainard & Freeman (1994), Eq. 3 and 8 to 11.

A posterior is given as (N, D) points with (N,) probabilities. The two delta losses read a density
from it, so they need the points on an even lattice; the others also take weighted samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError

_MOST_PAIRS = 1 << 21  # Candidates times points held in memory at once.
_MOST_CANDIDATES = 128
_MOST_SHIFTS = 500


@dataclass(frozen=True)
class Quadratic:
    """Eq. 8: the squared error, with a weight for each coordinate. Any weights give the posterior mean."""

    weights: Sequence[float] | None = None

    def __call__(self, error: np.ndarray) -> np.ndarray:
        return error**2 @ _weights(self.weights, error.shape[-1])

    def risk(self, candidates: np.ndarray, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        mean = probabilities @ points
        return self(candidates - mean) + probabilities @ self(points - mean)

    def minimise(self, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        _weights(self.weights, points.shape[1])
        return probabilities @ points


@dataclass(frozen=True)
class LocalMass:
    """Eq. 10: a reward for coming close, and the same penalty for every large error.

    Attributes:
        width: μ, in the units of the points. None takes half the posterior's spread.
        weights: A weight on each coordinate's squared error.
    """

    width: float | None = None
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.width is not None and not 0 < self.width < np.inf:
            raise GreycardError(f"the width of the local mass loss must be positive, not {self.width}")

    def __call__(self, error: np.ndarray) -> np.ndarray:
        return -np.exp(-0.5 * ((error * self._scale(error.shape[-1])) ** 2).sum(axis=-1))

    def risk(self, candidates: np.ndarray, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        scale, mean = self._sized(points, probabilities)._scale(points.shape[1]), probabilities @ points
        scaled = (points - mean) * scale
        chunks = np.array_split((candidates - mean) * scale, len(candidates) * len(points) // _MOST_PAIRS + 1)
        return -np.concatenate([_closeness(chunk, scaled) @ probabilities for chunk in chunks])

    def minimise(self, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Climb by mean shift, from the best of many points spread over the posterior."""
        loss = self._sized(points, probabilities)
        levels = (np.arange(_MOST_CANDIDATES) + 0.5) / _MOST_CANDIDATES
        starts = points[np.unique([*np.searchsorted(np.cumsum(probabilities), levels), np.argmax(probabilities)])]
        best = starts[np.argmin(loss.risk(starts, points, probabilities))]
        scale, origin = loss._scale(points.shape[1]), best
        offsets = (points - origin) * scale
        halves = 0.5 * np.vecdot(offsets, offsets)
        for _ in range(_MOST_SHIFTS):
            here = (best - origin) * scale
            mass = probabilities * np.exp(offsets @ here - halves - 0.5 * here @ here)
            best, previous = mass @ points / mass.sum(), best
            if np.linalg.norm((best - previous) * scale) < 1e-5:
                break
        return best

    def _scale(self, dimension: int) -> np.ndarray:
        if self.width is None:
            raise GreycardError("the local mass loss needs a width when there is no posterior to take one from")
        return np.sqrt(_weights(self.weights, dimension)) / self.width

    def _sized(self, points: np.ndarray, probabilities: np.ndarray) -> "LocalMass":
        if self.width is not None:
            return self
        variance = probabilities @ Quadratic(self.weights)(points - probabilities @ points)
        return replace(self, width=float(np.sqrt(variance)) / 2 or 1.0)


@dataclass(frozen=True)
class Delta:
    """Eq. 9: only the exact answer counts, so the estimate is the posterior's peak."""

    def __call__(self, error: np.ndarray) -> np.ndarray:
        return -(error[..., self._counted(error.shape[-1])] == 0).all(axis=-1).astype(np.float64)

    def risk(self, candidates: np.ndarray, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return minus the density at the lattice node nearest to each candidate."""
        axes = self._counted(points.shape[1])
        origin = points.min(axis=0)[axes]
        steps = np.array([np.diff(np.unique(column)).min(initial=np.ptp(column) or 1) for column in points.T[axes]])
        nodes = np.rint((np.vstack([points, candidates])[:, axes] - origin) / steps) + 1
        shape = nodes[: len(points)].max(axis=0) + 2  # With an empty cell on each side, for candidates beyond.
        if shape.prod() > 1e15:
            raise GreycardError("a delta loss needs points on an even lattice; use the local mass loss for samples")
        flat = np.ravel_multi_index(tuple(nodes.astype(np.intp).T), tuple(shape.astype(np.intp)), mode="clip")
        cells = np.unique(flat, return_inverse=True)[1]
        mass = np.bincount(cells[: len(points)], probabilities, minlength=cells.max() + 1)
        return -mass[cells[len(points) :]] / steps.prod()

    def minimise(self, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return points[np.argmax(probabilities)]

    def _counted(self, dimension: int) -> list[int]:
        return list(range(dimension))


@dataclass(frozen=True)
class Asymmetric(Delta):
    """Eq. 11: the delta loss on some coordinates, and none on the rest, which take their conditional mean."""

    axes: Sequence[int] = (0,)

    def minimise(self, points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        mass = probabilities * self(points - points[np.argmin(self.risk(points, points, probabilities))])
        return mass @ points / mass.sum()

    def _counted(self, dimension: int) -> list[int]:
        if not len(self.axes) or not all(0 <= axis < dimension for axis in self.axes):
            raise GreycardError(f"the axes of the asymmetric loss must lie in 0..{dimension - 1}, not {self.axes}")
        return list(self.axes)


Loss = Quadratic | LocalMass | Delta
NAMED_LOSSES: dict[str, Loss] = {
    "quadratic": Quadratic(),
    "delta": Delta(),
    "local-mass": LocalMass(),
    "asymmetric": Asymmetric(),
}


def as_loss(loss: Loss | str) -> Loss:
    """Return the loss that a name stands for, or the loss itself."""
    if isinstance(loss, Loss):
        return loss
    name = str(loss).lower().replace("_", "-").replace(" ", "-")
    if name not in NAMED_LOSSES:
        raise GreycardError(f"unknown loss {loss!r}: use a loss object or one of {', '.join(NAMED_LOSSES)}")
    return NAMED_LOSSES[name]


def bayes_risk(candidates: ArrayLike, points: np.ndarray, probabilities: np.ndarray, loss: Loss | str) -> np.ndarray:
    """Return the (...) expected loss of each of (..., D) candidate estimates, Eq. 3."""
    candidates = np.asarray(candidates, dtype=np.float64)
    if candidates.shape[-1:] != points.shape[1:]:
        raise GreycardError(f"candidates {candidates.shape} must have {points.shape[1]} coordinates")
    risks = as_loss(loss).risk(candidates.reshape(-1, points.shape[1]), points, probabilities / probabilities.sum())
    return risks.reshape(candidates.shape[:-1])


def best_estimate(points: np.ndarray, probabilities: np.ndarray, loss: Loss | str) -> np.ndarray:
    """Return the (D,) estimate of least Bayes risk."""
    return as_loss(loss).minimise(points, probabilities / probabilities.sum())


def _weights(weights: Sequence[float] | None, dimension: int) -> np.ndarray:
    array = np.ones(dimension) if weights is None else np.asarray(weights, dtype=np.float64)
    if array.shape != (dimension,) or not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise GreycardError(f"a loss needs {dimension} weights, none negative and not all zero, not {weights}")
    return array


def _closeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(first @ second.T - 0.5 * (first**2).sum(axis=1)[:, None] - 0.5 * (second**2).sum(axis=1))
