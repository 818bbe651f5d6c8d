"""The camera, lights, surfaces and portrait that stand in for Hel-Or and Wandell's."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from greycard import data
from greycard.colorimetry.spaces import SRGB
from greycard.inference.clusters import Cluster, sensor_outputs
from greycard.spectral import builtin
from greycard.spectral.objects import WAVELENGTHS_NM, builtin_prior
from greycard.spectral.spectra import Spectra

BANDS_NM = np.arange(400.0, 701.0, 10.0)
FOUR_LIGHTS = ("A", "FL2", "D55", "10000K")
EIGHT_LIGHTS = ("2300K", "A", "FL11", "FL2", "LED-B4", "D50", "D65", "10000K")

# Boxes in the portrait: the face, then its forehead and cheeks. The paper's skin is marked too, not detected.
_FACE, _SKIN = (58, 30, 50, 50), ((76, 36, 15, 6), (68, 57, 8, 7), (90, 57, 8, 7))
# The skin readings among Vrhel's 170 surfaces, which the skin prior has not seen. The others in the range are hair.
_VRHEL_SKIN = [number - 1 for number in range(81, 118) if number not in (83, 85, 90, 97, 99, 102, 109)]


def lights(*names: str) -> np.ndarray:
    """Return (count, bands) lights, each with a peak of 1."""
    spectra = np.array([builtin.light(name).resample(BANDS_NM).values for name in names])
    return spectra / spectra.max(axis=1, keepdims=True)


@cache
def camera() -> np.ndarray:
    """Return the (3, bands) Kodak DCS-200, scaled so that a white surface's largest output under a flat light is 1."""
    curves = builtin.sensor("kodak-dcs200").resample(BANDS_NM).values
    return curves / curves.sum(axis=1).max()


def munsell() -> np.ndarray:
    return builtin.surfaces("munsell").resample(BANDS_NM).curves


def skin() -> np.ndarray:
    """Return (count, bands) spectra that span the skin prior."""
    return Spectra(WAVELENGTHS_NM, builtin_prior("skin").samples).resample(BANDS_NM).curves


def measured_skin() -> np.ndarray:
    return builtin.surfaces("vrhel")[_VRHEL_SKIN].resample(BANDS_NM).curves


def clusters_of(surfaces: np.ndarray, spectra: np.ndarray) -> Cluster:
    return Cluster.of(sensor_outputs(spectra, surfaces, camera()))


def _srgb_sensitivities() -> np.ndarray:
    return SRGB.rgb_from_xyz @ builtin.sensor("cie-1931").resample(BANDS_NM).values


@dataclass(frozen=True, eq=False)
class Portrait:
    """(H, W, bands) reflectances, and (H, W) masks of the skin samples, the face and the backdrop."""

    surfaces: np.ndarray
    sampled: np.ndarray
    face: np.ndarray
    backdrop: np.ndarray

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(count, bands) samples of the backdrop, of the rest, and of the skin."""
        surfaces, backdrop = self.surfaces[::4, ::4], self.backdrop[::4, ::4]
        return surfaces[backdrop], surfaces[~backdrop], self.surfaces[self.sampled]

    def with_skin(self, reflectance: np.ndarray) -> "Portrait":
        """Give the face another (bands,) skin, keeping its shading and its features."""
        factor = reflectance / self.surfaces[self.sampled].mean(axis=0)
        return replace(self, surfaces=np.where(self.face[..., None], factor * self.surfaces, self.surfaces))

    def seen(self, light: np.ndarray, paint: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return (count, 3) sensor outputs of the picture and of its skin, with a (bands,) paint on the backdrop."""
        backdrop, rest, skin = self._parts
        tint = 1 if paint is None else paint / backdrop.mean(axis=0)
        every = np.vstack([sensor_outputs(light * tint, backdrop, camera()), sensor_outputs(light, rest, camera())])
        return every, sensor_outputs(light, skin, camera())

    def shown_under(self, light: np.ndarray) -> np.ndarray:
        """Return (H, W, 3) sRGB from 0 to 1, as an eye adapted to D65 would see it."""
        sensitivities = light * _srgb_sensitivities()
        linear = self.surfaces @ sensitivities.T / sensitivities.sum(axis=1).max()
        return SRGB.curve.encode(np.clip(linear, 0, 1))


@cache
def portrait() -> Portrait:
    """Give each pixel of the example portrait the likeliest Munsell-like spectrum that has its colour under D65."""
    pixels = data.load("portrait")["srgb"]
    rendering = lights("D65")[0] * _srgb_sensitivities()
    rendering /= rendering.sum(axis=1, keepdims=True)
    moments = munsell().T @ munsell()
    surfaces = SRGB.decode(pixels) @ np.linalg.solve(rendering @ moments @ rendering.T, rendering @ moments)
    left, top, width, height = _FACE
    sampled = np.zeros(pixels.shape[:2], bool)
    for column, row, columns, rows in _SKIN:
        sampled[row : row + rows, column : column + columns] = True
    y, x = np.indices(sampled.shape)
    radius = np.hypot((x - left - width / 2) / (0.42 * width), (y - top - 0.55 * height) / (0.55 * height))
    pale = (pixels.min(axis=-1) > 140) & (np.ptp(pixels, axis=-1) < 45)
    return Portrait(np.maximum(surfaces, 1e-4), sampled, radius < 1, pale & (radius > 1) & (y < top + 1.5 * height))
