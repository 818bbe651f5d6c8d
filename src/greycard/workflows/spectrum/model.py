"""All that is known before the responses are seen: the sensor, the lights and the surfaces, on one grid."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from greycard import data
from greycard.colorimetry.spaces import D65_XYZ
from greycard.errors import GreycardError
from greycard.files.tables.channels import RGB, channel_order
from greycard.notes import Note, Topic
from greycard.spectral import builtin
from greycard.spectral.lights import LightPrior
from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import render, sensor_matrix
from greycard.spectral.spectra import Spectra, shared_grid
from greycard.workflows.spectrum.inputs import Family, as_families, as_surfaces
from greycard.workflows.spectrum.options import SpectrumOptions

# The SD of the log of each channel's gain: between bodies and lenses of one model, and between models.
GAIN_SD, _UNSCALED_GAIN_SD = 0.04, 0.3
_LEAST_RED_PEAK_NM = 580  # Cones are published with equal peaks too, but the long one peaks below this.
_MOST_GAIN_AXES, _SURFACE_DIMENSION = 3, 12
_WHITE = Spectra([380, 780], [1, 1])


@dataclass(frozen=True, eq=False)
class Model:
    """The generative model of Brainard & Freeman (1994).

    Attributes:
        sensors: (sensors, bands) R.
        gain_sd: The SD of the log of each channel's gain.
        lights: The prior over lights.
        surfaces: The prior on each surface, or the reflectance of each patch where that is known.
        notes: What was done about the sensor's scale.
    """

    sensors: np.ndarray
    gain_sd: float
    lights: LightPrior
    surfaces: GaussianPrior | Spectra
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, sensor: Spectra, options: SpectrumOptions) -> Self:
        sensor, gain_sd, words = (sensor, 0.0, "") if options.absolute else _scaled(sensor, options)
        families = as_families(options.lights, options.weights)
        given = options.surfaces if options.chart is None else as_surfaces(options.chart)
        surfaces = given if isinstance(given, GaussianPrior) else as_surfaces(given)
        covered = [each for each in (*(family.lights for family in families), surfaces) if each is not None]
        if options.wavelengths_nm is None:
            grid_nm = shared_grid(*(each if isinstance(each, Spectra) else each.model.basis for each in covered))
        else:
            grid_nm = np.sort(options.wavelengths_nm, axis=None).astype(np.float64)
        # Known surfaces, or more channels, resolve more of the light.
        usual = min(max(len(sensor.curves) + 3, 6 if options.chart is None else 10), 12, len(grid_nm) - 1)
        dimension = (3 if options.absolute else usual) if options.light_dimension is None else options.light_dimension
        lights = (_papers_prior if options.absolute else _light_prior)(families, tuple(grid_nm), dimension)
        if options.chart is None:
            surfaces = _surface_prior(surfaces, tuple(grid_nm), options.surface_dimension)
        gain_sd, notes = gain_sd if options.gain_sd is None else options.gain_sd, (Note(Topic.READING, words),)
        return cls(_sensors(sensor, lights), gain_sd, lights, surfaces.resample(grid_nm), notes if words else ())

    @property
    def gain_axes(self) -> np.ndarray:
        """(count, sensors) cosines across the channels: what all share is the intensity, and many err smoothly."""
        channels = len(self.sensors)
        orders = np.arange(1, min(channels, _MOST_GAIN_AXES + 1) if self.gain_sd else 1)
        return (
            self.gain_sd
            * np.sqrt(2 / channels)
            * np.cos(np.outer(orders, np.arange(channels) + 0.5) * np.pi / channels)
        )


def _scaled(sensor: Spectra, options: SpectrumOptions) -> tuple[Spectra, float, str]:
    """Return the curves in the scale of the responses, the doubt that is left in their gains, and what to say of it."""
    camera, words = options.camera, ""
    if camera is not None and camera.rgb_from_xyz is not None and len(sensor.curves) == 3:
        order = channel_order(sensor.names or [""] * 3, RGB)
        gains = np.linalg.solve(camera.xyz_from_rgb, D65_XYZ)[np.argsort(order)]
        gains /= render(builtin.light("D65"), _WHITE, sensor)
        if np.ptp(np.log(np.abs(gains))) > (GAIN_SD if _has_own_peaks(sensor) else 5 * GAIN_SD):
            sensor = replace(sensor, values=sensor.curves * (gains / gains.mean())[:, None])
            return sensor, GAIN_SD, "the sensor's curves were scaled to agree with the camera's matrix"
    if not _has_own_peaks(sensor):
        return sensor, GAIN_SD, words
    if options.chart is not None:  # Its colours tell the gains from the light; unknown surfaces cannot.
        return sensor, _UNSCALED_GAIN_SD, words
    words = "the sensor's curves have equal peaks: if each was divided by its own, give the camera's matrix too"
    return sensor, GAIN_SD, words


def _has_own_peaks(sensor: Spectra) -> bool:
    """Whether a camera's three curves look as if each was divided by its own peak."""
    peaks, at_nm = sensor.curves.max(axis=1), sensor.wavelengths_nm[sensor.curves.argmax(axis=1)]
    return len(peaks) == 3 and np.ptp(peaks) < 0.02 * peaks.max() and at_nm.max() >= _LEAST_RED_PEAK_NM


# The arguments of these are immutable, so a run of calls fits each prior once.
@lru_cache(maxsize=8)
def _sensors(sensor: Spectra, lights: LightPrior) -> np.ndarray:
    return sensor_matrix(sensor, lights.wavelengths_nm)


@lru_cache(maxsize=8)
def _papers_prior(families: tuple[Family, ...], grid_nm: tuple[float, ...], dimension: int) -> LightPrior:
    name, lights, _ = families[0]
    if len(families) > 1 or lights is None or any(lights is builtin.family(each) for each in builtin.FAMILIES):
        raise GreycardError("absolute=True needs one set of lights, or one GaussianPrior, in absolute units")
    lights = lights.resample(grid_nm)
    return LightPrior.from_gaussian(
        GaussianPrior.fit(lights, dimension) if isinstance(lights, Spectra) else lights, name
    )


@lru_cache(maxsize=8)
def _light_prior(families: tuple[Family, ...], grid_nm: tuple[float, ...], dimension: int) -> LightPrior:
    weights = {family.name: family.weight for family in families}
    named = {family.name: family.lights for family in families if family.lights is not None}
    if len(named) < min(len(families), 2):  # Too few to blend, so the usual families fill in.
        named = {name: builtin.family(name) for name in builtin.FAMILIES} | named
    shapes = {
        name: (lights if isinstance(lights, Spectra) else lights.sample(1000, np.random.default_rng(0))).resample(
            grid_nm
        )
        for name, lights in named.items()
    }
    prior = LightPrior.fit(shapes, dimension, dict.fromkeys(shapes, 0.0) | weights)
    return replace(prior, stray=float(data.load("lights")["stray"]))


@lru_cache(maxsize=8)
def _surface_prior(
    surfaces: Spectra | GaussianPrior, grid_nm: tuple[float, ...], dimension: int | None
) -> GaussianPrior:
    surfaces = surfaces.resample(grid_nm)
    if isinstance(surfaces, GaussianPrior):
        return surfaces
    if dimension is None:
        sizes = np.linalg.svd(surfaces.curves - surfaces.curves.mean(axis=0), compute_uv=False)
        dimension = int(np.clip((sizes > 1e-4 * sizes[0]).sum(), 1, _SURFACE_DIMENSION))
    return GaussianPrior.fit(surfaces, dimension)
