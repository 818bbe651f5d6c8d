"""A click on a photo as evidence of its light."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.errors import GreycardError
from greycard.files.decisions import Click, ClickKind, Member, Uv
from greycard.inference.belief import Basis, Belief
from greycard.inference.estimate import Estimate
from greycard.inference.evidence.areas import Area, Colour, areas_of, colour_of
from greycard.inference.evidence.faces import find_faces
from greycard.inference.evidence.grey import GreyEvidence, measured_grey, posterior_of
from greycard.inference.evidence.known import Sighting, evidence_of
from greycard.notes import Note
from greycard.workflows.options import Options

_PATCH_SHARE, _LEAST_PATCH_PIXELS = 0.01, 3  # The side of the patch that is measured; a share of the long side.
_LEAST_USABLE = 0.5
_DIGITS = 6  # Finer than a 16-bit level.


def stored_uv(uv: ArrayLike) -> Uv:
    """Round log chroma as it is saved, so that what is shown is what a file gives."""
    u, v = (np.asarray(uv).round(_DIGITS) + 0.0).tolist()
    return u, v


def measure(photo: Photo, kind: ClickKind, x: float, y: float, options: Options) -> tuple[Click, list[Note]]:
    """Measure the photo at fractions of its width and height. In a face, its cheeks and forehead are measured."""
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise GreycardError("the click lies outside the photo")
    if photo.monochrome:
        raise GreycardError("a black and white photo says nothing of the light")
    point = np.array([x, y]) * photo.size[::-1]
    area = (kind == "skin" and _face_at(photo, point, options)) or _patch_at(photo.size, point)
    colour = colour_of(photo, area, _LEAST_USABLE)
    if colour is None:
        raise GreycardError("that spot is clipped or black, so it says nothing of the light: try a mid-tone")
    click = Click(kind, round(x, 4), round(y, 4), stored_uv(colour.uv))
    if kind == "skin":
        return replace(click, level=round(colour.level, 3)), []
    grey, notes = measured_grey(photo, [(area, colour)])
    return replace(click, sd=round(grey.sd, 4)), notes


def _patch_at(size: tuple[int, int], point: np.ndarray) -> Area:
    side = max(_PATCH_SHARE * max(size), _LEAST_PATCH_PIXELS)
    return areas_of((*(point - side / 2), side, side), size, "clicked")[0]


def _face_at(photo: Photo, point: np.ndarray, options: Options) -> Area | None:
    for box, skin in find_faces(photo, options.face_model):
        if len(skin.points) and (point >= box[:2]).all() and (point <= np.add(box[:2], box[2:])).all():
            return skin
    return None


def placed(click: Click, light: Estimate | None) -> Click:
    """Return the click with the light that falls on its spot, given its photo's mixed `light`; or under one light."""
    if light is None or light.shares is None:
        return replace(click, local=(0.0, 0.0))
    size = light.shares.shape[:2]
    shares = _patch_at(size, np.array([click.x, click.y]) * size[::-1]).values_in(light.shares).mean(axis=0)
    there, main = uv_from_white([shares @ [each.removed for each in light.lights], light.removed], light.space)
    return replace(click, local=stored_uv(there - main))


def has_click(members: Sequence[Member], kind: ClickKind) -> bool:
    return any(click.kind == kind for member in members for click in member.clicks)


def with_clicks(belief: Belief, members: Sequence[Member]) -> Belief:
    """Add the clicks on a group's photos to its belief. A grey is a measurement, to which all else gives way."""
    clicks = [
        (click, np.subtract(click.colour, member.offset) - click.local) for member in members for click in member.clicks
    ]
    if greys := [GreyEvidence(uv, click.sd) for click, uv in clicks if click.kind == "grey"]:
        posterior = posterior_of(greys[0], belief.posterior.grid).add(*greys[1:])
        return replace(belief, posterior=posterior, basis=Basis.MEASUREMENT)
    faces = [
        Sighting("skin", Area(np.array([[click.x, click.y]]), np.empty(0)), Colour(uv, 0.0, click.level))
        for click, uv in clicks
    ]
    return belief.add(evidence_of(faces, belief.space)) if faces else belief
