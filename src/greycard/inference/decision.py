"""What to do about a light: how much of its colour to remove, and whether a person should look."""

from typing import Literal

import numpy as np

from greycard.colorimetry.chroma import white_from_uv
from greycard.inference.belief import Basis, Belief
from greycard.inference.estimate import REVIEW_RADIUS_DEG, Estimate, credible_radius_deg
from greycard.notes import Note, Topic

Intent = Literal["natural", "neutral"]


def decide(belief: Belief, intent: Intent = "natural", light_uv: np.ndarray | None = None) -> Estimate:
    """Turn a belief into an estimate. `light_uv` takes the place of the posterior's median as the light."""
    posterior, space, notes = belief.posterior, belief.space, belief.notes
    if belief.basis is Basis.NO_COLOUR:
        return Estimate(np.ones(3), space, 0.0, notes=notes, as_shot=belief.as_shot, basis=belief.basis)
    uv = posterior.median_uv if light_uv is None else light_uv
    if space.rendered and light_uv is None and intent == "natural":
        uv = uv * (uv @ uv) / (uv @ uv + 0.35 * np.trace(posterior.covariance_uv) + 1e-12)
        uv = uv * (np.hypot(*uv) > 0.003)
    white = white_from_uv(uv, space)
    if belief.basis is Basis.NOTHING:
        kept = np.ones(3) if space.rendered else belief.as_shot
        action = "a typical light is assumed" if kept is None else "its balance is left as it was"
        words = f"the picture is one colour, black or too small to show the light, so {action}"
        notes += (Note(Topic.NOTHING_SHOWN, words),)
        white = white if kept is None else kept
    radius_deg = credible_radius_deg(posterior, white, space)
    unsure = radius_deg > REVIEW_RADIUS_DEG[space.rendered]
    if unsure and belief.basis.shows_light:
        notes += (Note(Topic.DOUBT, "the picture fits a wide range of lights"),)
    needs_review = unsure or not belief.basis.shows_light
    return Estimate(
        white, space, radius_deg, needs_review, belief.faces, notes, belief.as_shot, posterior, belief.basis
    )
