"""One light from several views of it, whose errors are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greycard.inference.posterior import Grid, Posterior, Table


@dataclass(frozen=True, eq=False, slots=True)
class Normal:
    """A posterior's (2,) centre and (2, 2) covariance, which are enough to tell whether two lights agree."""

    mean_uv: np.ndarray
    covariance_uv: np.ndarray


def discounts(views: Sequence[Normal], correlation: float) -> np.ndarray:
    """Return how much each view of one light counts, if their errors have this correlation.

    n equal views count as n / (1 + correlation (n - 1)), never more than 1 / correlation. Each view is discounted
    only by those that are about as sure as itself, so a portrait is not outvoted by a thousand guesses.
    """
    sureness = np.linalg.det([view.covariance_uv for view in views]) ** -0.5
    ranked = np.sort(sureness)
    less_sure = np.searchsorted(ranked, sureness)
    peers = np.append(0, np.cumsum(ranked))[less_sure] / sureness + (len(views) - less_sure)
    return 1 / (1 + correlation * (peers - 1))


def pool(views: Sequence[Normal], correlation: float) -> Normal:
    """Combine views of one light, each discounted for the errors that they share."""
    if len(views) == 1:
        return views[0]
    precisions = np.linalg.inv([view.covariance_uv for view in views]) * discounts(views, correlation)[:, None, None]
    covariance = np.linalg.inv(precisions.sum(axis=0))
    return Normal(covariance @ np.einsum("nij,nj->i", precisions, [view.mean_uv for view in views]), covariance)


def moved(grid: Grid, shift_uv: np.ndarray) -> Grid:
    return replace(grid, origin_uv=tuple((grid.origin_uv + shift_uv).tolist())) if shift_uv.any() else grid


def tabulated(posterior: Posterior, grid: Grid) -> np.ndarray:
    """Return the (size, size) log density at the grid's nodes, with its peak at 0. Pooling adds these."""
    log_density = posterior.log_density(grid.nodes)
    return log_density - log_density.max()


def with_others(own: Posterior, grid: Grid, log_density: np.ndarray) -> Posterior:
    """Return the posterior of a pooled `log_density` as one view's own, plus a term for what the others add.

    So the view's known objects stay terms of their own, which a choice among lights judges again.
    """
    added = (log_density - tabulated(own, grid)).astype(np.float32)
    return own.add(Table(replace(grid), added))  # A fresh grid, without the cached nodes, which are larger.
