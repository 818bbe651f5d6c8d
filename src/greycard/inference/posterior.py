"""The posterior over the colour of the light, in reference log chroma (u, v).

A source of evidence is any function from (..., 2) lights to (...) log-likelihoods:

    posterior = posterior.add(lambda uv: -0.5 * ((uv[..., 0] - 0.3) / 0.05) ** 2)

Use a frozen dataclass with `__call__` where the posterior has to cross between processes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

Evidence = Callable[[np.ndarray], np.ndarray]

_NEGLIGIBLE_NATS = 9.0
_FINE_NODES = 32
_MOST_ZOOMS = 6
_MEDIAN_STEPS = 8


def _lattice(low_uv: np.ndarray, high_uv: np.ndarray, count: int) -> np.ndarray:
    steps = low_uv + np.arange(count)[:, None] * ((high_uv - low_uv) / (count - 1))
    nodes = np.empty((count, count, 2))
    nodes[..., 0], nodes[..., 1] = steps[:, :1], steps[:, 1]
    return nodes


def mahalanobis_sq(uv: np.ndarray, means_uv: np.ndarray, covariances_uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (K, N) squared distances of (N, 2) lights from (K, 2) means under (K, 2, 2) covariances.

    Also returns the (K, 1) factors by which their densities are divided, 2 pi sqrt(det).
    """
    u, v = uv[:, 0] - means_uv[:, :1], uv[:, 1] - means_uv[:, 1:]
    uu, cross, _, vv = covariances_uv.reshape(-1, 4, 1).swapaxes(0, 1)
    determinants = uu * vv - cross**2
    unexplained = u - cross / vv * v
    return unexplained**2 * (vv / determinants) + v**2 * (1 / vv), 2 * np.pi * np.sqrt(determinants)


def log_gaussians(uv: np.ndarray, means_uv: np.ndarray, covariances_uv: np.ndarray) -> np.ndarray:
    """Return the (K, N) log densities at (N, 2) lights of Gaussians with (K, 2) means and (K, 2, 2) covariances."""
    distances_sq, areas = mahalanobis_sq(uv, means_uv, covariances_uv)
    return -0.5 * distances_sq - np.log(areas)


@dataclass(frozen=True)
class Grid:
    """A square lattice of candidate lights; axis 0 is u and axis 1 is v."""

    origin_uv: tuple[float, float]
    step: float = 1 / 24
    size: int = 64

    @cached_property
    def nodes(self) -> np.ndarray:
        """(size, size, 2) log chroma."""
        origin = np.array(self.origin_uv)
        return _lattice(origin, origin + self.step * (self.size - 1), self.size)

    def __reduce__(self) -> tuple[type, tuple]:
        return Grid, (self.origin_uv, self.step, self.size)  # Without the cached nodes.


RAW_GRID = Grid((-1.0, -2.0))
RENDERED_GRID = Grid((-32 / 24, -32 / 24))


@dataclass(frozen=True, eq=False)
class Table:
    """Evidence given as (size, size) float32 log values on a grid, and read between nodes by cubics."""

    grid: Grid
    log_values: np.ndarray

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        if uv is self.grid.nodes:
            return self.log_values
        cells = (uv - self.grid.origin_uv) / self.grid.step
        u, v = cells[..., 0], cells[..., 1]
        if cells.ndim == 3 and (u == u[:, :1]).all() and (v == v[:1]).all():  # A lattice takes one pass an axis.
            weights = self._weights(np.concatenate([u[:, 0], v[0]]))
            return weights[: len(u)] @ self.log_values @ weights[len(u) :].T
        return np.vecdot(self._weights(u.ravel()) @ self.log_values, self._weights(v.ravel())).reshape(u.shape)

    def _weights(self, cells: np.ndarray) -> np.ndarray:
        """Return the (N, size) share of each node in the value at N positions along one axis."""
        size = self.grid.size
        cells = np.minimum(np.maximum(cells, 0), size - 1)
        first = cells.astype(np.intp)
        weights = np.zeros((len(cells), size + 3))  # With one node before the grid and two after it.
        weights[np.arange(len(cells))[:, None], first[:, None] + _FOUR] = (cells - first)[
            :, None
        ] ** _FOUR @ _CATMULL_ROM
        weights[:, 1] += weights[:, 0]
        weights[:, size] += weights[:, size + 1]
        return weights[:, 1 : size + 1]


_FOUR = np.arange(4)
# Powers of the fraction to the weights of four neighbours. Exact for a Gaussian's log density.
_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


@dataclass(frozen=True, eq=False)
class Posterior:
    """A prior and the evidence added to it. Immutable: `add` returns a new one."""

    prior: Table
    evidence: tuple[Evidence, ...] = ()

    @property
    def grid(self) -> Grid:
        return self.prior.grid

    def add(self, *evidence: Evidence) -> "Posterior":
        return replace(self, evidence=self.evidence + evidence) if evidence else self  # Which keeps its support.

    def log_likelihood(self, uv: np.ndarray) -> np.ndarray:
        """Sum the evidence, without the prior, at (..., 2) lights."""
        return sum((term(uv) for term in self.evidence), np.zeros(uv.shape[:-1]))

    def log_density(self, uv: np.ndarray) -> np.ndarray:
        """Return the log posterior at (..., 2) lights, up to a constant."""
        return self.prior(uv) + self.log_likelihood(uv)

    @cached_property
    def support(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, 2) evenly spaced lights that cover the posterior, and their (N,) probabilities.

        The lattice closes in on the mass, so evidence narrower than a cell is resolved.
        """
        nodes = self.grid.nodes
        log_density = self.log_density(nodes)
        for _ in range(_MOST_ZOOMS):
            held = log_density > log_density.max() - _NEGLIGIBLE_NATS
            rows, columns = np.flatnonzero(held.any(axis=1)), np.flatnonzero(held.any(axis=0))
            if max(rows[-1] - rows[0], columns[-1] - columns[0]) >= (_FINE_NODES if nodes is self.grid.nodes else 12):
                break
            cell = nodes[1, 1] - nodes[0, 0]
            nodes = _lattice(nodes[rows[0], columns[0]] - cell, nodes[rows[-1], columns[-1]] + cell, _FINE_NODES)
            log_density = self.log_density(nodes)
        held = log_density > log_density.max() - _NEGLIGIBLE_NATS - 3
        weights = np.exp(log_density[held] - log_density.max())
        return nodes[held], weights / weights.sum()

    @property
    def mean_uv(self) -> np.ndarray:
        lights, probabilities = self.support
        return probabilities @ lights

    @cached_property
    def median_uv(self) -> np.ndarray:
        """(2,) the light whose expected distance from the truth is least, by Weiszfeld's iteration."""
        lights, probabilities = self.support
        median = self.mean_uv
        u, v = lights.T.copy()
        # Distances are softened by about the lattice's spacing, or the answer would stick to a node.
        softening = np.ptp(u) * np.ptp(v) / len(u) / 4 + 1e-12
        for _ in range(_MEDIAN_STEPS):
            pulls = probabilities / np.sqrt((u - median[0]) ** 2 + (v - median[1]) ** 2 + softening)
            median = pulls @ lights / pulls.sum()
        median.flags.writeable = False
        return median

    @property
    def covariance_uv(self) -> np.ndarray:
        lights, probabilities = self.support
        offsets = lights - self.mean_uv
        return (offsets.T * probabilities) @ offsets

    def __reduce__(self) -> tuple[type, tuple]:
        return Posterior, (self.prior, self.evidence)  # Without the cached support.
