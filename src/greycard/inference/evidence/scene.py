"""The prior over the light, and the evidence of the scene as a whole."""

import cv2
import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.inference.evidence.features import describe
from greycard.inference.evidence.sensor import scene_evidence, shipped_weights
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Grid, Posterior, Table

# A scene whose parts differ in colour by less than the first figure is one colour, and from the
# second up it counts in full. Fewer than one training photo in 200 falls below the second.
# Rendering spreads colours about three times as wide, so its figures are higher.
_VARIETY = {False: (0.006, 0.016), True: (0.018, 0.048)}
_FEWEST_PIXELS = 16
_BLACK = 0.002  # Of the white level.
_PLAIN_BRIGHTNESS = 0.2
_LEAST_TEXTURE = 3.0
_MOTLEY_CHROMATICITY = 0.08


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
    if np.count_nonzero(voters[..., 1]) < _FEWEST_PIXELS or (trust := _trust(linear, space.rendered)) == 0:
        return None
    reference = space.reference_from_rgb.astype(np.float32) @ (voters.reshape(-1, 3).T / voters.max())
    (u, v), (bias_u, bias_v) = _grid(space).origin_uv, space.bias_uv
    features = describe(reference.reshape(1, 3, *linear.shape[:2]), Grid((u - bias_u, v - bias_v)))
    votes, setting = scene_evidence(features, shipped_weights(space.rendered), space.rgb_from_xyz is None)
    return trust * votes, trust * setting


def _grid(space: Space) -> Grid:
    return RENDERED_GRID if space.rendered else RAW_GRID


def _trust(linear: np.ndarray, rendered: bool) -> float:
    """Return how much the scene counts, from 0 to 1.

    One colour cannot be told from a light of that colour, and a black frame holds only noise.
    """
    fine = cv2.resize(linear, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float64)
    coarse = cv2.resize(fine, (8, 8), interpolation=cv2.INTER_AREA)
    (colour, shading), (fine_colour, fine_shading) = _variances(coarse), _variances(fine)
    if coarse.max() < _BLACK and shading < _PLAIN_BRIGHTNESS**2:
        return 0.0
    # Noise varies in colour as much as in brightness, unlike texture. A third of what the finer blocks add
    # is its part in the coarser ones; twice that is taken off, to allow for chance. Sensor data keeps it:
    # a noisy plain wall is its best guide to the light, and there is no earlier balance to spoil.
    grain = fine_colour - colour
    if rendered and fine_shading - shading < _LEAST_TEXTURE * grain and colour < grain and not _is_motley(linear):
        colour = max(colour - 2 * grain / 3, 0)
    return float(np.interp(np.sqrt(colour), _VARIETY[rendered], (0, 1)))


def _variances(blocks: np.ndarray) -> tuple[float, float]:
    """Return the variances of colour and of brightness over (rows, columns, 3) blocks, whatever the light."""
    blocks = blocks.reshape(-1, 3)
    relative = blocks / np.maximum(blocks.mean(axis=0), 1e-2 * blocks.mean())
    brightness = relative.mean(axis=1)
    chroma = relative / np.maximum(brightness, 1e-12)[:, None]
    chroma -= brightness @ chroma / brightness.sum()
    return float(brightness @ np.vecdot(chroma, chroma) / brightness.sum()), float(brightness.var())


def _is_motley(linear: np.ndarray) -> bool:
    """Whether single pixels differ in colour by more than noise would make them, as in confetti."""
    pixels = linear[linear[..., 1] > 0]
    return bool((pixels / pixels.sum(axis=1, keepdims=True)).std(axis=0).mean() > _MOTLEY_CHROMATICITY)
