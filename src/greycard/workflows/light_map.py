"""A picture's lights and their map, as people are shown them."""

from typing import NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageChops

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_white
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.inference.estimate import Estimate

_SHOWN_UV = 1.1  # How far from grey the most distinct light is drawn.
_DARKEST = 0.4  # Of white, so that the light shows in the shadows too.


class Entry(NamedTuple):
    """One light in the key to a map. `colour` is as CSS writes it."""

    colour: str
    cct_kelvin: float
    share: float


def _colours(light: Estimate) -> np.ndarray:
    """Return (lights, 3) sRGB from 0 to 255. The differences are enlarged, since a lamp and a window may lie close."""
    uv = uv_from_white([each.white for each in light.lights or [light]], light.space)
    uv -= uv.mean(axis=0)
    rgb = rgb_from_uv(_SHOWN_UV * uv / max(np.hypot(*uv.T).max(), 1e-6))
    return 255 * SRGB_CURVE.encode(rgb / rgb.max(axis=1, keepdims=True))


def map_key(light: Estimate) -> list[Entry]:
    colours = (f"#{bytes(each).hex()}" for each in np.rint(_colours(light)).astype(np.uint8))
    return [
        Entry(colour, each.cct_kelvin, float(each.share))
        for colour, each in zip(colours, light.lights or [light], strict=True)
    ]


def map_picture(light: Estimate, shown: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint8 sRGB: the photo as it is `shown`, in greys, with each part in the colour of its lights."""
    shares = np.ones((1, 1, 1)) if light.shares is None else light.shares
    photo, coarse = (PIL.Image.fromarray(each) for each in (shown, np.rint(shares @ _colours(light)).astype(np.uint8)))
    shading = photo.convert("L").point(lambda level: round(255 * _DARKEST + (1 - _DARKEST) * level)).convert("RGB")
    return np.asarray(PIL.ImageChops.multiply(shading, coarse.resize(photo.size, PIL.Image.Resampling.BILINEAR)))
