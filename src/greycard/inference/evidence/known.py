"""Adding faces, marked objects and a grey card to the posterior."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from greycard import data
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.inference.belief import Basis, Belief, Box
from greycard.inference.evidence.areas import Area, Colour, areas_of, colour_of
from greycard.inference.evidence.chart import read_chart
from greycard.inference.evidence.faces import find_skin, has_colour
from greycard.inference.evidence.grey import measured_light, posterior_of
from greycard.inference.evidence.objects import ObjectEvidence, SkyEvidence
from greycard.inference.evidence.scene import Scene
from greycard.inference.posterior import Posterior
from greycard.notes import Note, Topic, merged
from greycard.spectral.objects import KINDS, ObjectPrior

Kind = str | ObjectPrior

# The scene's evidence was learned from these, and uses their pixels well. A mark adds only the name, and counts less.
_SCENERY, _SCENERY_WEIGHT = ("foliage", "sky", "fields", "city"), 0.5
# The share of an area that must be usable. What is left of a clipped card is mostly its rim.
_LEAST_USABLE_GREY, _LEAST_USABLE = 0.5, 0.25
_LEAST_FACE_IN_MASK = 0.5
_LEAST_CHANCE_OF_SKIN = 0.2


@dataclass(frozen=True, eq=False)
class Sighting:
    """One known object in a photo, which the user `marked` or else is skin that was found. A face has a `box`."""

    kind: Kind
    area: Area
    colour: Colour
    box: Box | None = None
    marked: bool = True


def kind_named(key: object) -> Kind:
    """Return the kind of object that a key of `regions` stands for."""
    if isinstance(key, ObjectPrior):
        return key
    name = str(key).strip().lower().replace("gray", "grey")
    if name not in ("grey", "chart", *KINDS):
        raise GreycardError(f"unknown region {key!r}: use grey, chart, {', '.join(KINDS)} or a file of reflectances")
    return name


def find_known_objects(
    photo: Photo,
    *,
    faces: bool,
    regions: Mapping[Any, Any],
    mask: np.ndarray | None,
    face_model: str | PathLike[str] | None,
) -> tuple[list[Sighting], list[Note]]:
    """Measure the marked regions and, unless skin or a grey card is among them, find skin. Also returns notes."""
    sightings, notes = [], []
    for key, where in regions.items():
        kind = kind_named(key)
        if kind == "chart":
            raise GreycardError("a chart is evidence for the posterior, so this method cannot use it")
        name = kind if isinstance(kind, str) else kind.name
        for marked in areas_of(where, photo.size, name):
            area = marked.within(mask)
            if colour := colour_of(photo, area, _LEAST_USABLE_GREY if kind == "grey" else _LEAST_USABLE):
                sightings.append(Sighting(kind, area, colour))
            else:
                cause = "clipped or black" if len(area.points) else "masked out" if len(marked.points) else "empty"
                notes.append(Note(Topic.REGION, f"the {name} region is {cause}, so it was not used"))
    if faces and not any(each.kind in ("skin", "grey") for each in sightings):
        found, bare = find_skin(photo, face_model)
        for box, skin in [(None, bare)] if bare else found:
            area = skin.within(mask)
            if len(area.points) > _LEAST_FACE_IN_MASK * len(skin.points) and has_colour(photo, box):
                colour = colour_of(photo, area, _LEAST_USABLE)
                sightings += [Sighting("skin", area, colour, box, marked=False)] if colour else []
    return sightings, list(dict.fromkeys(notes))


def belief_with_objects(
    scene: Scene, *, faces: bool, regions: Mapping[Any, Any], face_model: str | PathLike[str] | None, threads: int = 1
) -> Belief:
    """Return the belief that `scene` gives, given the known objects too. A second thread reads the scene meanwhile."""
    photo = scene.photo
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(scene.belief).result if threads > 1 else scene.belief
        if "chart" not in regions:
            found = find_known_objects(photo, faces=faces, regions=regions, mask=scene.mask, face_model=face_model)
        belief = read()
    if belief.basis is Basis.NO_COLOUR:
        return belief
    if "chart" in regions:
        chart = read_chart(photo, regions["chart"])
        measured = posterior_of(chart.light, belief.posterior.grid)
        return _measured(belief, measured, chart.outlines[chart.used].mean(axis=1), chart.notes)
    sightings, notes = found
    if cards := [(each.area, each.colour) for each in sightings if each.kind == "grey"]:
        measured, remarks = measured_light(photo, cards, belief.posterior.grid)
        return _measured(belief, measured, np.vstack([area.points for area, _ in cards]), [*notes, *remarks])
    fused = _fused(belief, sightings, scene)
    doubted = _doubted_skin(fused.posterior, sightings, photo)
    if any(each.box for each in doubted):
        notes.append(Note(Topic.REGION, "a face was left out, as its colour is not that of skin in this light"))
    if doubted:
        sightings = [each for each in sightings if each not in doubted]
        fused = _fused(belief, sightings, scene)
    basis, boxes = Basis.PICTURE if sightings else belief.basis, tuple(each.box for each in sightings if each.box)
    return replace(fused, basis=basis, faces=boxes, notes=merged(belief.notes, notes))


def _measured(belief: Belief, posterior: Posterior, points: np.ndarray, notes: Iterable[Note]) -> Belief:
    """Return the belief given a card, which measures the light at its (N, 2) `points`."""
    offset_uv = belief.offset_uv if belief.mixture is None else belief.mixture.offset_at(points)
    notes = merged(belief.notes, notes)
    return replace(belief, posterior=posterior, basis=Basis.MEASUREMENT, notes=notes, offset_uv=offset_uv)


def evidence_of(sightings: list[Sighting], space: Space) -> ObjectEvidence | SkyEvidence:
    """Return what sightings of one kind, other than grey, say of the light."""
    kind, weight = sightings[0].kind, _SCENERY_WEIGHT if sightings[0].kind in _SCENERY else 1.0
    if space.rendered and not sightings[0].marked:  # The scene's network has seen this skin too.
        weight = float(data.load("rendered")["skin_weight"])
    if kind == "sky":
        return SkyEvidence.seen(np.mean([each.colour.uv for each in sightings], axis=0), space, weight)
    return _objects(sightings, space, weight)


def _objects(sightings: list[Sighting], space: Space, weight: float = 1.0) -> ObjectEvidence:
    colours, levels = np.array([each.colour.uv for each in sightings]), [each.colour.level for each in sightings]
    return ObjectEvidence(sightings[0].kind, colours, space, weight, levels=np.array(levels))


def _fused(belief: Belief, sightings: list[Sighting], scene: Scene) -> Belief:
    """Add the objects to the scene's posterior, counting no pixel twice. Of several lights, it is the people's.

    The network for rendered photos reads faces well, so they stay in its view, and their own evidence is weighted.
    """
    fused, space, mixture, offset_uv = belief.posterior, scene.photo.space, belief.mixture, None
    people = [each.area for each in sightings if each.kind == "skin" and (each.marked or each.box)]
    if people and mixture is not None and mixture.plainness:
        sizes = [area.cells.sum() + 1 for area in people]
        on_people = np.average([mixture.offset_at(area.points) for area in people], 0, sizes)
        offset_uv = belief.offset_uv + mixture.plainness * (on_people - belief.offset_uv)
    apart = [each for each in sightings if each.kind not in _SCENERY and (each.marked or not space.rendered)]
    hidden = np.any([each.area.cells for each in apart], axis=0)
    # A scene that showed nothing shows no more without the objects.
    if mixture is not None and (hidden.any() or offset_uv is not None):
        fused = scene.posterior(hidden if hidden.any() else None, offset_uv)
    for kind in dict.fromkeys(each.kind for each in sightings):
        fused = fused.add(evidence_of([each for each in sightings if each.kind == kind], space))
    return replace(belief, posterior=fused, offset_uv=belief.offset_uv if offset_uv is None else offset_uv)


def _doubted_skin(fused: Posterior, sightings: list[Sighting], photo: Photo) -> list[Sighting]:
    """Return what was taken for skin and, all things considered, is not."""
    faces = [each for each in sightings if not each.marked]
    if not faces:
        return []
    lights, probabilities = fused.support
    skin, other = _objects(faces, photo.space).densities(lights)
    chances = probabilities @ (skin / (skin + other))
    return [face for face, chance in zip(faces, chances, strict=True) if chance < _LEAST_CHANCE_OF_SKIN]
