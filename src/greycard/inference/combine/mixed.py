"""Several lights in one picture: saying so, and giving each part of it its own."""

from dataclasses import replace

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.shares import follow_edges
from greycard.inference.belief import Basis, Belief
from greycard.inference.decision import Intent, share_wanted
from greycard.inference.estimate import Estimate, summarise
from greycard.inference.evidence.grey import GreyEvidence, posterior_of
from greycard.notes import Note, Topic

# A natural result keeps this share of how much warmer a lamp is than the coolest light. It is a matter of taste.
_TRACE = 0.12
_WARM_UV = np.array([0.62, -0.78])


def noted(belief: Belief) -> Belief:
    """Add a note if there are plainly several lights, unless their colours look wanted, as a sunset's do."""
    if belief.mixture is None or not belief.mixture.plainness or share_wanted(belief) == 1:
        return belief
    words = "it has two lights, so one balance cannot suit all of it: --mixed (mixed=True) corrects each"
    return replace(belief, notes=(*belief.notes, Note(Topic.MIXED_LIGHT, words)))


def with_lights(found: Estimate, belief: Belief, photo: Photo, intent: Intent) -> Estimate:
    """Add the lights and their map to `found`, the one light that was decided on from `belief`."""
    mixture, space = belief.mixture, found.space
    natural = intent == "natural" and belief.basis is Basis.PICTURE and belief.content is not None
    wanted = share_wanted(belief) if natural and mixture is not None and mixture.count > 1 else 0
    found = replace(found, count_chances=None if mixture is None else mixture.chances)
    if mixture is None or mixture.count == 1 or (wanted == 1 and space.rendered):
        return replace(found, lights=(replace(found, notes=()),), shares=follow_edges(np.ones((2, 2, 1)), photo))

    offsets_uv, warmth = mixture.offsets_uv - belief.offset_uv, mixture.offsets_uv @ _WARM_UV
    kept_uv = wanted * offsets_uv + (1 - wanted) * natural * _TRACE * np.outer(warmth - warmth.min(), _WARM_UV)
    main_uv = uv_from_white(found.white, space)
    if natural and space.rendered:  # A cast that might have been left under one light goes with the rest.
        main_uv += (1 - wanted) * mixture.plainness * (belief.posterior.median_uv - main_uv)
    # The network's spread is the scale of a Laplace law in the plane, whose variance is three times its square.
    sds = np.sqrt(np.trace(belief.posterior.covariance_uv) / 2 + 3 * np.exp(2 * mixture.log_spreads))
    portions, lights = np.tensordot(mixture.weights, mixture.shares), []
    order = np.argsort(-portions)
    for index in order:
        light_uv = main_uv + offsets_uv[index] - space.rendered * kept_uv[index]
        light = summarise(posterior_of(GreyEvidence(light_uv, sds[index]), belief.posterior.grid), space, light_uv)
        wanted_uv = found.wanted_uv + (not space.rendered) * kept_uv[index]
        lights.append(Estimate(light.white, space, light.radius_deg, wanted_uv=wanted_uv, share=float(portions[index])))
    return replace(found, lights=tuple(lights), shares=follow_edges(mixture.shares[..., order], photo))
