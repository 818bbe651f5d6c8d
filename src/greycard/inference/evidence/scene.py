"""The prior over the light, and the evidence of the scene as a whole."""

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.inference.evidence.blank import FEWEST_PIXELS
from greycard.inference.evidence.features import describe, scene_evidence, shipped_weights
from greycard.inference.evidence.sensor import sensor_posterior, sensor_prior
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table


def scene_prior(space: Space) -> Posterior:
    """Return what is known of the light before any pixel is seen."""
    return Posterior(Table(RENDERED_GRID, shipped_weights()["priors"][0])) if space.rendered else sensor_prior(space)


def scene_posterior(linear: np.ndarray, space: Space, hidden: np.ndarray | None = None) -> Posterior:
    """Return the posterior given a thumbnail in `space`: the bare prior, if the scene says nothing.

    `hidden` marks pixels that other evidence accounts for. They do not vote, but do show that this is a scene.
    """
    if not space.rendered:
        return sensor_posterior(linear, space, hidden)
    voters = linear if hidden is None else linear * ~hidden[..., None]
    if np.count_nonzero(voters[..., 1]) < FEWEST_PIXELS:
        return scene_prior(space)
    reference = space.reference_from_rgb.astype(np.float32) @ (voters.reshape(-1, 3).T / voters.max())
    features = describe(reference.reshape(1, 3, *linear.shape[:2]), RENDERED_GRID)
    evidence = np.add(*scene_evidence(features, shipped_weights(), False))
    return scene_prior(space).add(Table(RENDERED_GRID, evidence - evidence.max()))
