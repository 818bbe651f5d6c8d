"""The one way from a photo to its correction: evidence, a belief, a decision."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from greycard.colorimetry.adaptation import adjusted_white
from greycard.colorimetry.chroma import as_white, uv_from_white, white_from_uv
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.mixed import MixedCorrection
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.errors import GreycardError
from greycard.inference.belief import Basis, Belief
from greycard.inference.classic import CLASSIC_METHODS
from greycard.inference.combine.mixed import noted, with_lights
from greycard.inference.decision import decide
from greycard.inference.estimate import Estimate
from greycard.inference.evidence.scene import Scene
from greycard.inference.thumbnail import thumbnail
from greycard.notes import Note, Topic, merged
from greycard.workflows.inputs import mask_for
from greycard.workflows.options import Options

Given = TypeVar("Given", bound=Estimate)


def believe(photo: Photo, options: Options, threads: int = 1) -> Belief:
    """Gather all the evidence that one photo holds of its light."""
    scene = Scene(photo, mask_for(photo, options), gaussian=options.method == "gaussian")
    if photo.monochrome or not (options.faces or options.regions):
        belief = scene.belief()
    else:
        from greycard.inference.evidence.known import belief_with_objects

        belief = belief_with_objects(
            scene, faces=options.faces, regions=options.regions, face_model=options.face_model, threads=threads
        )
    belief = belief.add(*options.evidence)
    return belief if options.mixed else noted(belief)


def conclude(belief: Belief, options: Options) -> Estimate:
    """Make the one decision about a belief: a photo's own, or one pooled over a shoot or a shot."""
    light_uv = None
    if options.lights is not None:
        from greycard.inference.combine.known_lights import likeliest

        belief, light_uv = likeliest(belief, options.lights)
    if light_uv is None and options.loss is not None:
        from greycard.spectral.losses import best_estimate

        light_uv = best_estimate(*belief.posterior.support, options.loss)
    return decide(belief, options.intent, light_uv)


def light_of(photo: Photo, options: Options, threads: int = 1) -> Estimate:
    """Return the light to remove from `photo`, in its own space: the one in `options`, or else its own."""
    given = None if options.light is None else given_light(photo, options.light)
    if given is not None and (given.shares is not None or not options.mixed):
        return given
    if options.mixed:
        belief = believe(photo, options, threads)
        own = with_lights(conclude(belief, options), belief, photo, options.intent)
        return own if given is None else with_main_light(own, given)
    if not options.is_baseline or photo.monochrome:
        return conclude(believe(photo, options, threads), options)
    rgb = CLASSIC_METHODS[options.method](thumbnail(photo, mask_for(photo, options)))
    unchanged = Estimate(np.ones(3), photo.space, notes=photo.notes, as_shot=photo.as_shot)
    if rgb.max() > 0:
        return replace(unchanged, white=as_white(rgb))
    notes = (*photo.notes, Note(Topic.NOTHING_SHOWN, "this method found nothing to measure"))
    return replace(unchanged, needs_review=True, notes=notes, basis=Basis.NOTHING)


def given_light(photo: Photo, light: Estimate | np.ndarray) -> Estimate:
    """Express in the photo's space an `Estimate` of any image, (3,) linear RGB, or a temperature in kelvin."""
    space = photo.space
    if isinstance(light, Estimate):
        if light.shares is not None and not _fits(light.shares, photo):
            raise GreycardError(
                "the light's map is of a picture of another shape: give its `white`, or estimate afresh"
            )
        white = white_from_uv(uv_from_white(light.white, light.space), space)
        wanted_uv = light.wanted_uv * photo.raw_file
        notes = merged(light.notes, photo.notes)
        own = replace(light, white=white, space=space, notes=notes, as_shot=photo.as_shot, wanted_uv=wanted_uv)
        return replace(own, lights=tuple(given_light(photo, each) for each in light.lights)) if light.lights else own
    if light.shape == ():
        light = as_white(np.linalg.solve(space.xyz_from_rgb, xyz_from_xy(xy_from_temperature(float(light)))))
    return Estimate(light / light[1], space, notes=photo.notes, as_shot=photo.as_shot, basis=Basis.MEASUREMENT)


def with_main_light(own: Estimate, given: Given) -> Given:
    """Return `given` with a photo's `own` lights and map, which all shift as far as its main light must."""
    space, wanted_uv = own.space, given.wanted_uv - own.wanted_uv
    shift_uv = uv_from_white(given.white, given.space) - uv_from_white(own.white, space)

    def shifted(light: Estimate) -> Estimate:
        white = white_from_uv(uv_from_white(light.white, space) + shift_uv, space)
        return replace(light, white=white, wanted_uv=light.wanted_uv + wanted_uv, posterior=None)

    lights, white = tuple(map(shifted, own.lights)), shifted(own).white
    moved = replace(given, white=white, space=space, as_shot=own.as_shot)
    return replace(moved, lights=lights, shares=own.shares, count_chances=own.count_chances)


def _fits(shares: np.ndarray, photo: Photo) -> bool:
    """Whether a map has the photo's aspect, to within two of its cells."""
    (rows, columns), (height, width) = shares.shape[:2], photo.size
    return abs(rows * width - columns * height) <= 2 * max(height, width)


def correction_for(light: Estimate, options: Options) -> Correction | MixedCorrection:
    """Return the correction that removes `light`, in its space, to the user's taste."""
    if light.shares is None or len(light.lights) < 2:
        return even_correction_for(light, options)
    whites = [even_correction_for(replace(each, as_shot=light.as_shot), options).white for each in light.lights]
    return MixedCorrection(np.array(whites), light.shares, light.space)


def even_correction_for(light: Estimate, options: Options) -> Correction:
    """Do the same where only one light can be taken, which is `light.white`."""
    white = adjusted_white(light.removed, light.space, options.strength, options.warmth_mired, light.as_shot)
    return Correction(white, light.space)
