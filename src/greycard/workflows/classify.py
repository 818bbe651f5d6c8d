"""Classifying a photo's light among a few known ones."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.errors import FileError, GreycardError
from greycard.files.atomic import check_free
from greycard.files.cube import write_cube
from greycard.inference.classes import (
    RULES,
    Classification,
    Lights,
    classification,
    paper_shares,
    posterior_shares,
    shows_light,
)
from greycard.inference.estimate import Estimate
from greycard.inference.known import find_known_objects
from greycard.inference.thumbnail import thumbnail
from greycard.spectral import builtin
from greycard.spectral.objects import on_bands
from greycard.spectral.spectra import Spectra
from greycard.workflows.estimate import estimate
from greycard.workflows.inputs import Image, as_mask, as_photo
from greycard.workflows.regions import read_regions

if TYPE_CHECKING:
    from greycard.workflows.jobs import Judge

MOST_LIGHTS = 2000


def classify(
    image: Image | Estimate,
    lights: Any,
    *,
    rule: str = "posterior",
    space: Space | str | None = None,
    order: str = "rgb",
    **as_estimate: Any,
) -> Classification:
    """Say which of `lights` lit an image. A rendered photo is taken to have been balanced for D65.

    Args:
        image: As in `estimate`, or an `Estimate` for the default rule.
        lights: Standard names such as "A" or "D65", temperatures in kelvin, spectrum files or `Spectra`;
            or a dict from your own names to these.
        rule: "posterior" uses all the evidence. The others are Hel-Or and Wandell's: "paper" is weighted voting,
            and "all", "brightest" and "object" take the cluster nearest to those pixels.
        space: As in `estimate`.
        order: "bgr" for arrays from OpenCV.
        **as_estimate: The other options of `estimate`.
    """
    known, rule = read_lights(lights), checked_rule(rule)
    if rule == "posterior":
        own = image if isinstance(image, Estimate) else estimate(image, space=space, order=order, **as_estimate)
        return classification(own, known, posterior_shares(own, known))
    if isinstance(image, Estimate):
        raise GreycardError(f"the rule {rule!r} needs the image's pixels, not an Estimate")
    photo, regions = as_photo(image, space, order), read_regions(as_estimate.pop("regions", None))
    own = estimate(photo, regions=regions, **as_estimate)
    if not shows_light(own):
        return classify(own, known)
    mask = None if as_estimate.get("mask") is None else as_mask(as_estimate["mask"], photo, "mask")
    found, _ = find_known_objects(
        photo, faces=bool(own.faces), regions=regions, mask=mask, face_model=as_estimate.get("face_model")
    )
    used = [each for each in found if each.box is None or each.box in own.faces]
    if rule == "object" and all(each.kind == "sky" for each in used):
        own = replace(own, notes=(*own.notes, "no known object was found, so all pixels voted"))
    return classification(own, known, *paper_shares(photo, thumbnail(photo, mask), used, known, rule))


def classify_file(judge: "Judge", rule: str, path: str) -> Classification:
    """Classify one file of a batch."""
    return classify(judge.read(path), judge.lights, rule=rule, **judge.as_estimate)


def checked_rule(rule: str) -> str:
    if str(rule).lower() not in RULES:
        raise GreycardError(f"unknown rule {rule!r}: use one of {', '.join(RULES)}")
    return rule.lower()


def class_light(image: Image | Estimate, lights: Any, **as_classify: Any) -> Estimate:
    """Return the winner among `lights` as the light to balance for; the photo's own, if none of them fits."""
    result = classify(image, lights, **as_classify)
    outcome = f"the light is {result.best}, with probability {result.probabilities[result.best]:.2f}"
    return replace(result.light, notes=(*result.notes, outcome if result.fits else "its own estimate was used"))


def write_class_cubes(folder: Path, result: Classification, *, overwrite: bool = False) -> list[Path]:
    """Write each light's correction table, for the classified image's space, as NAME.cube. Returns the paths."""
    targets: dict[str, Path] = {}
    for name in result.whites:
        stem = re.sub(r"[^\w.+-]+", "_", str(name)).strip(".")[:100] or "light"
        while stem.lower() in targets:
            stem += "_"
        targets[stem.lower()] = folder / f"{stem}.cube"
    check_free(*targets.values(), overwrite=overwrite)  # A set that mixed old and new tables would mislead.
    for name, target in zip(result.whites, targets.values(), strict=True):
        write_cube(target, result.correction(name), overwrite=overwrite)
    return list(targets.values())


def read_lights(lights: Any) -> Lights:
    """Resolve what `classify` takes as `lights`, reading any files. The result may be passed in its place."""
    if isinstance(lights, Lights):
        return lights
    found: dict[Hashable, np.ndarray] = {}
    for name, spectrum in _named_spectra(lights):
        label, copies = name, 1
        while label in found and not np.array_equal(found[label], spectrum):
            label = f"{name} ({(copies := copies + 1)})"
        found[label] = spectrum
        if len(found) > MOST_LIGHTS:
            raise GreycardError(f"more than {MOST_LIGHTS} lights were given; use `estimate` for a continuous answer")
    if not found:
        raise GreycardError("no lights were given: name some, such as A, D65 or 3200")
    return Lights(tuple(found), np.array(list(found.values())))


def _named_spectra(lights: Any) -> Iterator[tuple[Hashable, np.ndarray]]:
    if isinstance(lights, Mapping):
        for key, light in lights.items():
            members = list(_named_spectra(light))
            yield from ((key if len(members) == 1 else f"{key} {name}", spectrum) for name, spectrum in members)
    elif isinstance(lights, Spectra):
        yield from _curves(lights, lights.names[0] if len(lights.names) == 1 else "light")
    elif isinstance(lights, Real):
        yield from _curves(builtin.light(float(lights)), lights.item() if isinstance(lights, np.generic) else lights)
    elif isinstance(lights, os.PathLike) or (isinstance(lights, str) and os.path.isfile(lights)):
        yield from _from_file(Path(lights))
    elif isinstance(lights, str):
        names = [name.strip() for name in re.split("[,;]", lights) if name.strip()]
        if names != [lights]:
            yield from _named_spectra(names)
        elif re.search(r"\.[a-zA-Z]\w+$|[/\\]", lights):
            yield from _from_file(Path(lights))
        else:
            yield from _curves(builtin.light(lights), lights)
    elif isinstance(lights, Iterable):
        for light in lights:
            yield from _named_spectra(light)
    else:
        raise GreycardError(f"a light is a name, a temperature, a spectrum file or Spectra, not {lights!r}")


def _from_file(path: Path) -> list[tuple[Hashable, np.ndarray]]:
    from greycard.files.spectra import read_spectra

    spectra = read_spectra(path)
    try:
        return list(_curves(spectra, path.stem))
    except GreycardError as error:
        raise FileError(path, str(error)) from error


def _curves(spectra: Spectra, name: Any) -> Iterator[tuple[Hashable, np.ndarray]]:
    curves = np.maximum(on_bands(spectra), 0)
    names = [name] if len(curves) == 1 else spectra.names or [f"{name} {count + 1}" for count in range(len(curves))]
    yield from zip(names, curves / curves.max(axis=1, keepdims=True), strict=True)
