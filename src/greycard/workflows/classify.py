"""Classifying a photo's light among a few known ones."""

from dataclasses import replace
from typing import Literal, Unpack, get_args

from greycard.errors import GreycardError
from greycard.inference.combine.known_lights import (
    Classification,
    Lights,
    classification,
    paper_shares,
    posterior_shares,
    shows_light,
)
from greycard.inference.estimate import Estimate
from greycard.inference.evidence.known import find_known_objects
from greycard.inference.thumbnail import thumbnail
from greycard.notes import Note, Topic
from greycard.workflows.inputs import Image, load_photo, mask_for
from greycard.workflows.named_lights import KnownLights, resolve_lights
from greycard.workflows.options import EstimateKeywords, Options, choice
from greycard.workflows.pipeline import light_of

Rule = Literal["posterior", "paper", "all", "brightest", "object"]


def classify(
    image: Image | Estimate,
    lights: KnownLights,
    *,
    rule: Rule = "posterior",
    **keywords: Unpack[EstimateKeywords],
) -> Classification:
    """Say which of `lights` lit an image. A rendered photo is taken to have been balanced for D65.

    Args:
        image: As in `estimate`, or an `Estimate` for the default rule.
        lights: Standard names such as "A" or "D65", temperatures in kelvin, spectrum files or `Spectra`;
            or a dict from your own names to these.
        rule: "posterior" uses all the evidence. The others are Hel-Or and Wandell's: "paper" is weighted voting,
            and "all", "brightest" and "object" take the cluster nearest to those pixels.
        **keywords: Those of `estimate`.
    """
    options = Options.of(keywords).for_one_light("classification")
    return classified(image, resolve_lights(lights), choice("rule", rule, get_args(Rule)), options)


def classified(image: Image | Estimate, lights: Lights, rule: Rule, options: Options) -> Classification:
    """Do as `classify` does, given checked arguments."""
    if isinstance(image, Estimate):
        if rule != "posterior":
            raise GreycardError(f"the rule {rule!r} needs the image's pixels, not an Estimate")
        return classification(image, lights, posterior_shares(image, lights))
    photo = load_photo(image, options)
    own = light_of(photo, replace(options, lights=None))
    if rule == "posterior" or not shows_light(own):
        return classification(own, lights, posterior_shares(own, lights))
    mask = mask_for(photo, options)
    found, _ = find_known_objects(
        photo, faces=bool(own.faces), regions=options.regions, mask=mask, face_model=options.face_model
    )
    used = [each for each in found if each.marked or each.box in own.faces]
    if rule == "object" and all(each.kind == "sky" for each in used):
        own = replace(own, notes=(*own.notes, Note(Topic.REGION, "no known object was found, so all pixels voted")))
    return classification(own, lights, *paper_shares(photo, thumbnail(photo, mask), used, lights, rule))
