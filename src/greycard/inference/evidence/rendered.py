"""What a network makes of a picture as people see it: the likelihood of its cast, what it shows, and its lights."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from greycard import data
from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.highlights import CLIP_FRACTION, runs_past_white
from greycard.colorimetry.photo import Photo
from greycard.inference.mixture import Mixture
from greycard.inference.networks import run_network
from greycard.inference.posterior import RENDERED_GRID, Posterior, Table, log_gaussians
from greycard.inference.thumbnail import thumbnail

SIDE = 112
_BRIGHT_SHARE = 0.01  # Of the pixels, which clip when linear light is exposed for viewing.


@dataclass(frozen=True, eq=False)
class SceneEvidence:
    """A mixture of Gaussians over the light: (modes,) log shares, (modes, 2) means and (modes, 2, 2) covariances."""

    log_shares: np.ndarray
    means_uv: np.ndarray
    covariances_uv: np.ndarray

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        logs = log_gaussians(uv.reshape(-1, 2), self.means_uv, self.covariances_uv) + self.log_shares[:, None]
        peak = logs.max(axis=0)
        return (peak + np.log(np.exp(logs - peak).sum(axis=0))).reshape(uv.shape[:-1])

    def moved(self, offset_uv: np.ndarray) -> "SceneEvidence":
        return replace(self, means_uv=self.means_uv + offset_uv)


class SceneReading(NamedTuple):
    evidence: SceneEvidence
    content: np.ndarray
    mixture: Mixture


def rendered_prior() -> Posterior:
    """Return the casts that photos have, when they have one. It has no peak at none: caution is the decision's."""
    return Posterior(Table(RENDERED_GRID, data.load("rendered")["log_prior"]))


def read_scene(
    photo: Photo, mask: np.ndarray | None = None, hidden: np.ndarray | None = None, white: np.ndarray | None = None
) -> SceneReading:
    """Run the network. Sensor data is seen as if it were balanced for (3,) `white`.

    `hidden` is a coarse square mask of what to leave out, as what lies outside `mask` is.
    """
    space, picture = photo.space, thumbnail(photo, mask, SIDE, keep_clipped=True)
    if hidden is not None:
        cells = np.arange(SIDE) * len(hidden) // SIDE
        picture[hidden[cells[:, None], cells]] = 0
    linear, to_reference = picture.reshape(-1, 3).T, space.reference_from_rgb
    if white is not None:
        to_reference = to_reference / (to_reference @ white)[:, None]
    reference = np.maximum(to_reference.astype(np.float32) @ linear, 0)
    if space.curve == LINEAR:  # Linear light comes at any exposure.
        bright = np.sort(reference[:, ::7].max(axis=0))[-round(_BRIGHT_SHARE * SIDE * SIDE / 7)]
        reference = np.minimum(reference / max(bright, 1e-30), 1)
        if white is not None and not runs_past_white(linear):  # What was blown would be pink, and pass for a light.
            reference[:, linear.max(axis=0) > CLIP_FRACTION] = 1
    fine = reference.reshape(1, 3, SIDE, SIDE)
    rows = fine[:, :, ::2] + fine[:, :, 1::2]
    colour = (rows[..., ::2] + rows[..., 1::2]) / 4
    outputs = [each[0] for each in run_network("rendered", colour=colour, brightness=fine[:, 1:2])]
    evidence = SceneEvidence(*(each.astype(np.float64) for each in outputs[:3]))
    counts, colours, spreads, shares = outputs[4:]
    return SceneReading(evidence, outputs[3], Mixture(counts, colours, spreads, shares, colour[0, 1], space.rendered))
