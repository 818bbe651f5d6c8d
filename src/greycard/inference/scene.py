"""The prior and the evidence of the scene as a whole."""

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.spaces import Space
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Posterior, Table


def scene_posterior(linear: np.ndarray, space: Space) -> Posterior:
    """Return the posterior given a thumbnail in `space`."""
    grid = RENDERED_GRID if space.rendered else RAW_GRID
    mean_uv = uv_from_white(linear.sum(axis=(0, 1)) + 1e-9, space)
    prior, evidence = (
        -0.5 * (((grid.nodes - m) / sd) ** 2).sum(-1).astype(np.float32) for m, sd in ((0, 0.4), (mean_uv, 0.08))
    )
    return Posterior(Table(grid, prior), (Table(grid, evidence),))
