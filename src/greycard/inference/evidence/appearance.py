"""How an object's spectra look to a camera: its log chroma, given the light's."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from greycard import data
from greycard.colorimetry.chroma import as_white, uv_from_rgb
from greycard.colorimetry.spaces import D65_XYZ, REFERENCE_FROM_XYZ, Space
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM, ObjectPrior
from greycard.spectral.spectra import Spectra

_FAMILY_SHARES = {"daylight": 0.5, "incandescent": 0.15, "fluorescent": 0.2, "led": 0.15}
_LIGHTS_PER_FAMILY = 16
# A wrong camera matrix also moves a light off the locus, so distance from it says little of the lamp.
_SLOPE_RIDGE = 0.1**2
# What a spectrophotometer does not see: gloss, light from nearby surfaces, and a second light.
_IN_PHOTO_SD = 0.02
_IN_PHOTO_SATURATION_SD = 0.1
# Without sensitivities only this much of a space matters, so photos share one cached fit.
_KINDS_OF_SPACE = {rendered: Space("any", None, rendered=rendered) for rendered in (False, True)}


@dataclass(frozen=True, eq=False)
class Appearance:
    """Each group's log chroma is Gaussian around `light + light @ slope + offset`.

    Attributes:
        shares: (groups,) weights that sum to 1.
        offsets: (groups, 2).
        slope: (2, 2) how the offsets follow the spectra that lights of each colour tend to have.
        covariances: (groups, 2, 2).
    """

    shares: np.ndarray
    offsets: np.ndarray
    slope: np.ndarray
    covariances: np.ndarray


def sensitivities_of(space: Space) -> np.ndarray:
    """Return (3, bands) curves from light on WAVELENGTHS_NM to the reference space, as `space` would record it."""
    if space.rendered:
        return REFERENCE_FROM_XYZ @ builtin.sensor("cie-1931").resample(WAVELENGTHS_NM).values
    if space.sensitivities is None:
        return data.load("objects")["camera"].astype(np.float64)
    curves = Spectra(space.sensitivities[:, 0], space.sensitivities[:, 1:].T).resample(WAVELENGTHS_NM).values
    if space.rgb_from_xyz is not None:  # Curves are often published at a scale for each channel; the matrix is not.
        daylight = curves @ builtin.light("D65").resample(WAVELENGTHS_NM).values
        curves = curves * (space.rgb_from_xyz @ D65_XYZ / daylight)[:, None]
    return space.reference_from_rgb @ curves


def chroma_of(signals: np.ndarray, sensitivities: np.ndarray) -> np.ndarray:
    """Return the (..., 2) reference log chroma of (..., bands) light that enters the camera."""
    return uv_from_rgb(as_white(signals @ sensitivities.T))


@cache
def _common_lights() -> tuple[np.ndarray, np.ndarray]:
    """Return (count, bands) lights under which photos are taken, and the (count,) share of each."""
    families = [builtin.family(name) for name in _FAMILY_SHARES]
    chosen = [each[np.linspace(0, len(each.curves) - 1, _LIGHTS_PER_FAMILY).astype(int)] for each in families]
    lights = np.concatenate([each.resample(WAVELENGTHS_NM).curves for each in chosen])
    return lights, np.repeat(list(_FAMILY_SHARES.values()), _LIGHTS_PER_FAMILY) / _LIGHTS_PER_FAMILY


def appearance(prior: ObjectPrior, space: Space, light: np.ndarray | None = None) -> Appearance:
    """Return how a reflecting object looks in `space`, under a (bands,) light or under any common one."""
    if light is not None:
        return _fitted(prior, space, light[None], np.ones(1))
    return _under_common_lights(prior, space if space.sensitivities is not None else _KINDS_OF_SPACE[space.rendered])


@lru_cache(maxsize=32)
def _under_common_lights(prior: ObjectPrior, space: Space) -> Appearance:
    return _fitted(prior, space, *_common_lights())


def _fitted(prior: ObjectPrior, space: Space, lights: np.ndarray, shares: np.ndarray) -> Appearance:
    sensitivities, tables = sensitivities_of(space), data.load("objects")
    light_uv = chroma_of(lights, sensitivities)
    responses = prior.samples @ (lights[:, None] * sensitivities).mT[:, None]  # (lights, groups, samples, 3)
    offsets = uv_from_rgb(as_white(responses)) - light_uv[:, None, None]
    slope = np.zeros((2, 2))
    if not space.rendered:  # A rendered photo's remaining cast says nothing of the lamp.
        weighted = (light_uv - shares @ light_uv).T * shares
        slope = np.linalg.solve(weighted @ light_uv + _SLOPE_RIDGE * np.eye(2), weighted @ offsets.mean(axis=(1, 2)))
    offsets -= (light_uv @ slope)[:, None, None]
    means = np.einsum("l,lgsi->gi", shares, offsets) / offsets.shape[2]
    residuals = offsets - means[:, None]
    covariances = np.einsum("l,lgsi,lgsj->gij", shares, residuals, residuals) / offsets.shape[2]
    if space.sensitivities is None:
        covariances += tables["camera-covariance"]
    gain, gain_sd = tables["tone-curve-gain"] if space.rendered else (1.0, 0.0)
    saturation = (gain_sd**2 + _IN_PHOTO_SATURATION_SD**2) * means[:, :, None] * means[:, None]
    covariances = gain**2 * covariances + saturation + _IN_PHOTO_SD**2 * np.eye(2)
    return Appearance(prior.shares, gain * means, slope, covariances)
