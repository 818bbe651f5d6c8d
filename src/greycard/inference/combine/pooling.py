"""One light from several views of it, whose errors are not independent."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from greycard.inference.posterior import Grid, Posterior, Table


@dataclass(frozen=True, eq=False, slots=True)
class Normal:
    """A posterior's (2,) mean and (2, 2) covariance: all that a large shoot can keep of it. Serves as evidence."""

    mean_uv: np.ndarray
    covariance_uv: np.ndarray

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        offsets = uv - self.mean_uv
        return -0.5 * np.vecdot(offsets @ np.linalg.inv(self.covariance_uv), offsets)

    def posterior(self, grid: Grid) -> Posterior:
        return Posterior(_flat(grid), (self,))  # The views' priors are in the moments already.


@cache
def _flat(grid: Grid) -> Table:
    return Table(grid, np.zeros((grid.size, grid.size), np.float32))


def pool(views: list[Normal], correlation: float) -> Normal:
    """Combine views of one light whose errors have this correlation.

    n equal views count as n / (1 + correlation (n - 1)), never more than 1 / correlation. Each view is discounted
    only by those that are about as sure as itself, so a grey card is not outvoted by a thousand guesses.
    """
    if len(views) == 1:
        return views[0]
    precisions = np.linalg.inv([view.covariance_uv for view in views])
    sureness = np.sqrt(np.linalg.det(precisions))
    ranked = np.sort(sureness)
    less_sure = np.searchsorted(ranked, sureness)
    peers = np.append(0, np.cumsum(ranked))[less_sure] / sureness + (len(views) - less_sure)
    precisions /= (1 + correlation * (peers - 1))[:, None, None]
    covariance = np.linalg.inv(precisions.sum(axis=0))
    return Normal(covariance @ np.einsum("nij,nj->i", precisions, [view.mean_uv for view in views]), covariance)
