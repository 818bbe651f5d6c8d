"""The prior over the light, and the evidence of the scene as a whole."""

import cv2
import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.inference.features import describe
from greycard.inference.network import Weights, scene_evidence, shipped_weights
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Grid, Posterior, Table

# A scene whose parts differ in colour by less than the first figure is one colour, and from the
# second up it counts in full. Fewer than one training photo in 200 falls below the second.
_VARIETY = (0.006, 0.016)
_FEWEST_PIXELS = 16
_BLACK = 0.002  # Of the white level.
_PLAIN_BRIGHTNESS = 0.2


def scene_prior(space: Space, weights: Weights | None = None) -> Posterior:
    """Return what is known of the light before any pixel is seen."""
    priors = (weights or shipped_weights(space.rendered))["priors"]
    return Posterior(Table(_grid(space), priors[int(space.rgb_from_xyz is None)]))


def scene_posterior(linear: np.ndarray, space: Space, weights: Weights | None = None) -> Posterior:
    """Return the posterior given a thumbnail in `space`: the bare prior, if the scene says nothing."""
    prior, tables = scene_prior(space, weights), scene_tables(linear, space, weights)
    if tables is None:
        return prior
    evidence = tables[0] + tables[1]
    return prior.add(Table(prior.grid, evidence - evidence.max()))


def scene_tables(
    linear: np.ndarray, space: Space, weights: Weights | None = None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the two parts of `scene_evidence` for a thumbnail, or None if the scene says nothing."""
    trust = _trust(linear)
    if trust == 0:
        return None
    reference = space.reference_from_rgb.astype(np.float32) @ (linear.reshape(-1, 3).T / linear.max())
    (u, v), (bias_u, bias_v) = _grid(space).origin_uv, space.bias_uv
    features = describe(reference.reshape(1, 3, *linear.shape[:2]), Grid((u - bias_u, v - bias_v)))
    votes, setting = scene_evidence(features, weights or shipped_weights(space.rendered), space.rgb_from_xyz is None)
    return trust * votes, trust * setting


def _grid(space: Space) -> Grid:
    return RENDERED_GRID if space.rendered else RAW_GRID


def _trust(linear: np.ndarray) -> float:
    """Return how much the scene counts, from 0 to 1.

    One colour cannot be told from a light of that colour, and a black frame holds only noise.
    """
    if np.count_nonzero(linear[..., 1]) < _FEWEST_PIXELS:
        return 0.0
    blocks = cv2.resize(linear, (8, 8), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.float64)
    relative = blocks / np.maximum(blocks.mean(axis=0), 1e-2 * blocks.mean())
    brightness = relative.mean(axis=1)
    if blocks.max() < _BLACK and brightness.std() < _PLAIN_BRIGHTNESS:
        return 0.0
    chroma = relative / np.maximum(brightness, 1e-12)[:, None]
    chroma -= brightness @ chroma / brightness.sum()
    variety = np.sqrt(brightness @ (chroma**2).sum(axis=1) / brightness.sum())
    return float(np.interp(variety, _VARIETY, (0, 1)))
