"""How an object's spectra look to a camera: its log chroma, given the light's."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from greycard import data
from greycard.colorimetry.chroma import as_white, uv_from_rgb
from greycard.colorimetry.spaces import D65_XYZ, REFERENCE_FROM_XYZ, Space
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM, ObjectPrior, builtin_prior
from greycard.spectral.spectra import Spectra

# A wrong camera matrix also moves a light off the locus, so distance from it says little of the lamp.
_SLOPE_RIDGE = 0.1**2
# Without sensitivities only this much of a space matters, so photos share one cached fit.
_KINDS_OF_SPACE = {rendered: Space("any", None, rendered=rendered) for rendered in (False, True)}


class Distortion(NamedTuple):
    """What a photo does to an object's log chroma, beyond what a spectrophotometer would predict.

    Even sensor data has gloss, light from nearby surfaces and a second light; the defaults allow for those.

    Attributes:
        gain: The factor on saturation.
        turn: The change of hue, in radians.
        gain_sd: How much the gain varies from photo to photo.
        sd: The error in any direction.
        gain_by_level: How the log of the gain follows the object's level, as a tone curve pales what is bright.
        spread_by_level: How the log of the whole spread does.
    """

    gain: float = 1.0
    turn: float = 0.0
    gain_sd: float = 0.1
    sd: float = 0.02
    gain_by_level: float = 0.0
    spread_by_level: float = 0.0


@dataclass(frozen=True, eq=False)
class Appearance:
    """Each group's log chroma is Gaussian around `light + light @ slope + offset`.

    Attributes:
        shares: (groups,) weights that sum to 1.
        offsets: (groups, 2).
        slope: (2, 2) how the offsets follow the spectra that lights of each colour tend to have.
        covariances: (groups, 2, 2).
        distortion: What the offsets and covariances include, for an object of middling level.
    """

    shares: np.ndarray
    offsets: np.ndarray
    slope: np.ndarray
    covariances: np.ndarray
    distortion: Distortion = Distortion()  # noqa: RUF009

    def distorted(self, by: Distortion) -> "Appearance":
        cosine, sine = np.cos(by.turn), np.sin(by.turn)
        turn = np.array([[cosine, -sine], [sine, cosine]])
        turned = self.offsets @ turn.T
        saturation = by.gain_sd**2 * turned[:, :, None] * turned[:, None]
        covariances = by.gain**2 * turn @ self.covariances @ turn.T + saturation + by.sd**2 * np.eye(2)
        return replace(self, offsets=by.gain * turned, covariances=covariances, distortion=by)

    def at_levels(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (objects, groups, 2) offsets and (objects, groups, 2, 2) covariances at (objects,) levels."""
        gains, spreads = (np.exp(rate * levels)[:, None, None] for rate in self.distortion[-2:])
        return gains * self.offsets, spreads[..., None] ** 2 * self.covariances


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


def appearance(prior: ObjectPrior, space: Space, light: np.ndarray | None = None) -> Appearance:
    """Return how a reflecting object looks in `space`, under a (bands,) light or under any common one."""
    if light is not None:
        return measured_appearance(prior, space, light).distorted(_distortion(prior, space))
    return _under_common_lights(prior, space if space.sensitivities is not None else _KINDS_OF_SPACE[space.rendered])


@lru_cache(maxsize=32)
def _under_common_lights(prior: ObjectPrior, space: Space) -> Appearance:
    return measured_appearance(prior, space).distorted(_distortion(prior, space))


def _distortion(prior: ObjectPrior, space: Space) -> Distortion:
    """Rendered skin was measured in real photos. Other objects follow simulated tone curves."""
    if not space.rendered:
        return Distortion()
    if prior is builtin_prior("skin"):
        return Distortion(*data.load("skin")["distortion"].tolist())
    gain, gain_sd = data.load("objects")["tone-curve-gain"].tolist()
    return Distortion(gain, gain_sd=np.hypot(gain_sd, Distortion().gain_sd))


def measured_appearance(prior: ObjectPrior, space: Space, light: np.ndarray | None = None) -> Appearance:
    """Return the appearance that the spectra alone predict."""
    sensitivities, tables = sensitivities_of(space), data.load("objects")
    lights, shares = (tables["lights"], tables["light-shares"]) if light is None else (light[None], np.ones(1))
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
    return Appearance(prior.shares, means, slope, covariances)
