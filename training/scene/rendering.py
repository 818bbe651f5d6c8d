"""A camera's JPEG pipeline, with random settings: what turns raw thumbnails into rendered training photos."""

from dataclasses import dataclass

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_xyz
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from training.scene.photos import transform

PRESETS_KELVIN = (2850, 3800, 5500, 6500, 7500)
_PRESETS_UV = np.array(
    [uv_from_xyz(xyz_from_xy(xy_from_temperature(kelvin, 0.003 * (kelvin > 5000)))) for kelvin in PRESETS_KELVIN]
)


@dataclass(frozen=True)
class Style:
    """One look for each of N photos."""

    exposure: np.ndarray  # (N,) factor on the linear image
    srgb_from_balanced: np.ndarray  # (N, 3, 3), saturation included
    contrast: np.ndarray  # (N,) the tone curve's exponent in the shadows
    shoulder: np.ndarray  # (N,) 0 for none

    def tone(self, linear: np.ndarray) -> np.ndarray:
        """Map 0..1 to 0..1 by x^c (1 + s) / (1 + s x^c)."""
        contrast, shoulder = (value.astype(np.float32)[:, None, None, None] for value in (self.contrast, self.shoulder))
        raised = linear**contrast
        return raised * (1 + shoulder) / (1 + shoulder * raised)


def random_style(balanced: np.ndarray, rng: np.random.Generator) -> Style:
    """Choose exposures and looks for (N, 3, side, side) rightly balanced reference images."""
    count = len(balanced)
    green = balanced[:, 1].reshape(count, -1)
    mean = green.sum(axis=1) / np.maximum((green > 0).sum(axis=1), 1) + 1e-9
    bright = np.quantile(green[:, ::5], 0.97, axis=1) + 1e-9
    exposure = np.sqrt(0.16 / mean * 0.7 / bright) * np.exp(rng.normal(0, 0.3, count))
    saturation = rng.uniform(0.9, 1.3, count)[:, None, None]
    saturate = saturation * np.eye(3) + (1 - saturation) * SRGB.xyz_from_rgb[1]
    curved = rng.uniform(0, 1, count) * (rng.random(count) < 0.8)
    contrast = 1 + curved * rng.uniform(0.1, 0.7, count)
    shoulder = 5 ** (contrast - 1) * (1 + curved * rng.uniform(0.5, 3, count)) - 1
    return Style(exposure, saturate @ SRGB.rgb_from_reference, contrast, shoulder)


def render(balanced: np.ndarray, cast_uv: np.ndarray, style: Style) -> np.ndarray:
    """Render reference images with a white balance that is off by (N, 2) `cast_uv`, to linear sRGB."""
    gains = rgb_from_uv(cast_uv) * style.exposure[:, None]
    sensor = np.minimum(balanced * gains.astype(np.float32)[..., None, None], 1)
    return style.tone(np.clip(transform(style.srgb_from_balanced, sensor), 0, 1))


def quantised(linear: np.ndarray) -> np.ndarray:
    return np.rint(255 * SRGB_CURVE.encode(linear)).astype(np.uint8)


def preset_casts(light_uv: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the cast that a random preset, other than the nearest, leaves under each of (N, 2) lights."""
    casts = light_uv[:, None] - _PRESETS_UV
    order = np.argsort(np.linalg.norm(casts, axis=2), axis=1)
    rows = np.arange(len(casts))
    return casts[rows, order[rows, rng.integers(1, len(_PRESETS_UV), len(casts))]]
