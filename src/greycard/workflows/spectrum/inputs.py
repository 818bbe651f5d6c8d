"""Turning names, files and colour-science objects into spectra."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from greycard import data
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.spectra import read_spectra
from greycard.files.tables.channels import RGB
from greycard.spectral import builtin
from greycard.spectral.lights import MIXED
from greycard.spectral.models import GaussianPrior
from greycard.spectral.spectra import Spectra, SpectraLike, is_spectra

Source: TypeAlias = str | os.PathLike[str] | SpectraLike
LightsSource: TypeAlias = Source | GaussianPrior | float

ANY_LIGHT = "any"
_LARGEST_FRACTION = 2.0  # Fluorescent papers pass 1 a little; percentages pass it a lot.


class Family(NamedTuple):
    """A kind of light and its prior odds. MIXED has no lights of its own."""

    name: str
    lights: Spectra | GaussianPrior | None
    weight: float = 1.0


def as_sensor(source: Source | Space) -> Spectra:
    """Return the sensitivities of a name, a file, a `Camera` that has them, or spectra."""
    if not isinstance(source, Space):
        return _as_spectra(source, "sensor", builtin.SENSORS, builtin.sensor)
    if source.sensitivities is None:
        raise GreycardError(f"{source.name} has no spectral sensitivities; a matrix is not enough for spectra")
    return Spectra(source.sensitivities[:, 0], source.sensitivities[:, 1:].T, RGB)


def as_surfaces(source: Source) -> Spectra:
    """Return reflectances as fractions."""
    spectra = _as_spectra(source, "surfaces", builtin.SURFACES, builtin.surfaces)
    if spectra.values.max() > 100 * _LARGEST_FRACTION:
        raise GreycardError(f"reflectances must be fractions or percentages, but these reach {spectra.values.max():g}")
    return replace(spectra, values=spectra.values / 100) if spectra.values.max() > _LARGEST_FRACTION else spectra


def as_families(source: LightsSource, weights: Mapping[str, float]) -> tuple[Family, ...]:
    """Return the families of lights, each with a name of its own. A list or a mapping gives several."""
    families: dict[str, Family] = {}
    for family in _families(source):
        if family != families.get(family.name):
            name = f"{family.name} {len(families) + 1}" if family.name in families else family.name
            families[name] = family._replace(name=name)
    for typed, weight in weights.items():
        known = typed if typed in families else builtin.find(str(typed), tuple(families))
        if known is None or not 0 <= weight < np.inf:
            raise GreycardError(f"a weight is 0 or more, for one of {', '.join(families)}; not {weight} for {typed!r}")
        families[known] = families[known]._replace(weight=weight)
    if not any(family.weight for family in families.values()):
        raise GreycardError("lights must name at least one family, with a weight above 0")
    return tuple(families.values())


def _families(source: Any) -> list[Family]:
    if isinstance(source, Mapping):
        return [Family(str(name), _as_lights(value)) for name, value in source.items()]
    if isinstance(source, list | tuple):
        return [family for each in source for family in _families(each)]
    if isinstance(source, str | os.PathLike):
        known = builtin.find(str(source), (ANY_LIGHT, MIXED, *builtin.FAMILIES, *builtin.light_names()))
        if known == ANY_LIGHT:
            usual = data.load("lights")
            return [each._replace(weight=float(usual[each.name])) for each in _families([*builtin.FAMILIES, MIXED])]
        return [Family(known or Path(source).stem, None if known == MIXED else _as_lights(source))]
    lights = _as_lights(source)
    names: tuple[str, ...] = getattr(lights, "names", ())
    return [Family(names[0] if len(names) == 1 else "lights", lights)]


def _as_lights(source: Any) -> Spectra | GaussianPrior:
    if isinstance(source, GaussianPrior):
        return source
    if isinstance(source, int | float | str) and not builtin.find(str(source), builtin.FAMILIES):
        try:
            return builtin.light(source)
        except GreycardError:
            if not isinstance(source, str):
                raise
    return _as_spectra(source, "lights", (*builtin.FAMILIES, MIXED, ANY_LIGHT), builtin.family)


def _as_spectra(source: Any, kind: str, names: tuple[str, ...], named: Callable[[str], Spectra]) -> Spectra:
    if is_spectra(source):
        return Spectra.from_colour(source)
    if isinstance(source, str) and builtin.find(source, names):
        return named(source)
    if isinstance(source, list | tuple) and source:
        return Spectra.from_colour([_as_spectra(each, kind, names, named) for each in source])
    if isinstance(source, os.PathLike) or (isinstance(source, str) and (os.path.exists(source) or Path(source).suffix)):
        return read_spectra(source)
    given = repr(source) if isinstance(source, str) else f"of type {type(source).__name__}"
    raise GreycardError(f"unknown {kind} {given}: use a file, spectra or one of {', '.join(names)}")
