"""The prior over the light, and the evidence of the scene as a whole."""

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.inference.evidence.blank import FEWEST_PIXELS
from greycard.inference.evidence.features import describe
from greycard.inference.evidence.sensor import scene_evidence, shipped_weights
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Grid, Posterior, Table


def scene_prior(space: Space) -> Posterior:
    """Return what is known of the light before any pixel is seen."""
    return Posterior(Table(_grid(space), shipped_weights(space.rendered)["priors"][int(space.rgb_from_xyz is None)]))


def scene_posterior(linear: np.ndarray, space: Space, hidden: np.ndarray | None = None) -> Posterior:
    """Return the posterior given a thumbnail in `space`: the bare prior, if the scene says nothing.

    `hidden` marks pixels that other evidence accounts for. They do not vote, but do show that this is a scene.
    """
    prior, tables = scene_prior(space), scene_tables(linear, space, hidden)
    if tables is None:
        return prior
    evidence = tables[0] + tables[1]
    return prior.add(Table(prior.grid, evidence - evidence.max()))


def scene_tables(
    linear: np.ndarray, space: Space, hidden: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the two parts of `scene_evidence` for a thumbnail, or None if the scene says nothing."""
    voters = linear if hidden is None else linear * ~hidden[..., None]
    if np.count_nonzero(voters[..., 1]) < FEWEST_PIXELS:
        return None
    reference = space.reference_from_rgb.astype(np.float32) @ (voters.reshape(-1, 3).T / voters.max())
    (u, v), (bias_u, bias_v) = _grid(space).origin_uv, space.bias_uv
    features = describe(reference.reshape(1, 3, *linear.shape[:2]), Grid((u - bias_u, v - bias_v)))
    votes, setting = scene_evidence(features, shipped_weights(space.rendered), space.rgb_from_xyz is None)
    return votes, setting


def _grid(space: Space) -> Grid:
    return RENDERED_GRID if space.rendered else RAW_GRID
