"""Giving a reference's light to a rendered photo whose camera may have balanced it differently."""

from dataclasses import dataclass, fields, replace

import numpy as np

from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.photo import Photo
from greycard.inference.combine.likeness import LINK_ODDS, UNSEEN_UV, Patches, match, sketch
from greycard.inference.combine.tuning import shipped
from greycard.inference.estimate import Estimate
from greycard.inference.thumbnail import in_reference, thumbnail


def _sketch(photo: Photo) -> np.ndarray:
    return sketch(in_reference(thumbnail(photo), photo.space))


@dataclass(frozen=True, eq=False, repr=False)
class Reference(Estimate):
    """The light of a rendered photo, with a sketch of its surfaces."""

    sketch: np.ndarray | None = None

    @classmethod
    def of(cls, light: Estimate, photo: Photo) -> "Reference":
        return cls(**{each.name: getattr(light, each.name) for each in fields(Estimate)}, sketch=_sketch(photo))


def followed(reference: Estimate, photo: Photo) -> Estimate | None:
    """Return the light whose removal makes `photo` look like the balanced reference; None if they share no scene."""
    if not isinstance(reference, Reference) or reference.sketch is None or not photo.space.rendered:
        return None
    if photo.balance_mode == "manual":  # Its balance was not the camera's choice.
        return None
    found = match(Patches(reference.sketch), Patches(_sketch(photo)))
    if not found.is_same_view(shipped(), LINK_ODDS):
        return None
    uv = uv_from_white(reference.white, reference.space) + found.shift_uv * (np.hypot(*found.shift_uv) > UNSEEN_UV)
    return replace(reference, white=white_from_uv(uv, reference.space), posterior=None)
