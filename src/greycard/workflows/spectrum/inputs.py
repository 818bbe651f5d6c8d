"""Turning names, files and colour-science objects into the spectra and priors that `recover` needs."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from greycard.errors import GreycardError
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin
from greycard.spectral.lights import LightPrior
from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import sensor_matrix, shared_grid
from greycard.spectral.spectra import Spectra

ANY_LIGHT = "any"
_SURFACE_DIMENSION = 12
_LARGEST_FRACTION = 2.0  # Fluorescent papers pass 1 a little; percentages pass it a lot.

Family = tuple[str, Spectra | GaussianPrior]


def as_sensor(source: Any) -> Spectra:
    """Return the sensitivities of a name, a file, a `Camera` that has them, or spectra."""
    if hasattr(source, "sensitivities"):
        if source.sensitivities is None:
            raise GreycardError(f"{source.name} has no spectral sensitivities; a matrix is not enough for spectra")
        return Spectra(source.sensitivities[:, 0], source.sensitivities[:, 1:].T, ("R", "G", "B"))
    return _as_spectra(source, "sensor", builtin.SENSORS, builtin.sensor)


def as_surfaces(source: Any) -> Spectra:
    """Return reflectances as fractions."""
    spectra = _as_spectra(source, "surfaces", builtin.SURFACES, builtin.surfaces)
    if spectra.values.max() > 100 * _LARGEST_FRACTION:
        raise GreycardError(f"reflectances must be fractions or percentages, but these reach {spectra.values.max():g}")
    if spectra.values.max() > _LARGEST_FRACTION:
        return Spectra(spectra.wavelengths_nm, spectra.values / 100, spectra.names)
    return spectra


def as_families(source: Any) -> tuple[Family, ...]:
    """Return each family of lights with its name. A list or a mapping gives several."""
    if isinstance(source, Mapping):
        families = tuple((str(name), _as_lights(value)) for name, value in source.items())
    elif isinstance(source, list | tuple):
        families = tuple(family for each in source for family in as_families(each))
    elif isinstance(source, str) and source.lower() == ANY_LIGHT:
        families = as_families(builtin.FAMILIES)
    elif isinstance(source, str | os.PathLike):
        known = builtin.find(str(source), builtin.FAMILIES + builtin.light_names())
        families = ((known or Path(source).stem, _as_lights(source)),)
    else:
        lights = _as_lights(source)
        names: tuple[str, ...] = getattr(lights, "names", ())
        families = ((names[0] if len(names) == 1 else "lights", lights),)
    if not families:
        raise GreycardError("lights must name at least one family")
    return families


@lru_cache(maxsize=8)
def light_model(
    sensor: Spectra,
    families: tuple[Family, ...],
    surfaces: Spectra | GaussianPrior,
    grid_nm: tuple[float, ...] | None,
    light_dimension: int | None,
    absolute: bool = False,
    charted: bool = False,
) -> tuple[np.ndarray, LightPrior]:
    """Return the sensor's matrix and the prior over lights, on one grid. The arguments are immutable, so it is kept."""
    covered = [each.model.basis if isinstance(each, GaussianPrior) else each for _, each in (*families, ("", surfaces))]
    grid = shared_grid(*covered) if grid_nm is None else np.array(grid_nm)
    sensors = sensor_matrix(sensor, grid)
    if absolute:
        name, lights = families[0]
        if len(families) > 1 or any(lights is builtin.family(each) for each in builtin.FAMILIES):
            raise GreycardError("absolute=True needs one set of lights, or one GaussianPrior, in absolute units")
        if isinstance(lights, Spectra):
            lights = GaussianPrior.fit(lights.resample(grid), light_dimension or 3)
        return sensors, LightPrior.from_gaussian(lights.resample(grid), name)
    shapes: dict[str, Spectra] = {}
    for name, lights in families:
        lights = lights if isinstance(lights, Spectra) else lights.sample(1000, np.random.default_rng(0))
        shapes[name if name not in shapes else f"{name} {len(shapes) + 1}"] = lights.resample(grid)
    # Known surfaces, or more channels, resolve more of the light.
    usual = min(max(len(sensors) + 3, 10 if charted else 6), 12, len(grid) - 1)
    return sensors, LightPrior.fit(shapes, usual if light_dimension is None else light_dimension)


@lru_cache(maxsize=8)
def surface_prior(surfaces: Spectra | GaussianPrior, lights: LightPrior, dimension: int | None) -> GaussianPrior:
    """Return the prior on each surface, on the grid of `lights`."""
    if isinstance(surfaces, GaussianPrior):
        return surfaces.resample(lights.wavelengths_nm)
    surfaces = surfaces.resample(lights.wavelengths_nm)
    if dimension is None:
        sizes = np.linalg.svd(surfaces.curves - surfaces.curves.mean(axis=0), compute_uv=False)
        dimension = int(np.clip((sizes > 1e-4 * sizes[0]).sum(), 1, _SURFACE_DIMENSION))
    return GaussianPrior.fit(surfaces, dimension)


def _as_lights(source: Any) -> Spectra | GaussianPrior:
    if isinstance(source, GaussianPrior):
        return source
    if isinstance(source, int | float | str) and not builtin.find(str(source), builtin.FAMILIES):
        try:
            return builtin.light(source)
        except GreycardError:
            if not isinstance(source, str):
                raise
    return _as_spectra(source, "lights", (*builtin.FAMILIES, ANY_LIGHT), builtin.family)


def _as_spectra(source: Any, kind: str, names: tuple[str, ...], named: Callable[[str], Spectra]) -> Spectra:
    if isinstance(source, Spectra):
        return source
    if hasattr(source, "wavelengths") and hasattr(source, "values"):
        return Spectra.from_colour(source)
    if isinstance(source, str) and builtin.find(source, names):
        return named(source)
    if isinstance(source, list | tuple) and source:
        sets = [_as_spectra(each, kind, names, named) for each in source]
        grid_nm = shared_grid(*sets)
        return Spectra(grid_nm, np.vstack([each.resample(grid_nm).curves for each in sets]))
    if isinstance(source, os.PathLike) or (isinstance(source, str) and (os.path.exists(source) or Path(source).suffix)):
        return read_spectra(source)
    given = repr(source) if isinstance(source, str) else f"of type {type(source).__name__}"
    raise GreycardError(f"unknown {kind} {given}: use a file, Spectra or one of {', '.join(names)}")
