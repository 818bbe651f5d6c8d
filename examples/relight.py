"""Make warm.jpg and two-lights.jpg: the public-domain NASA portrait that scikit-image ships, relit."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.chroma import as_white
from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature

LAMP_KELVIN, BULB_KELVIN, SKY_KELVIN = 3800, 3400, 12000
EXPOSURE = 0.75


def lit_by(kelvin: float) -> np.ndarray:
    light = as_white(SRGB.rgb_from_xyz @ xyz_from_xy(xy_from_temperature(kelvin)))
    return SRGB.decode(data.astronaut()) @ np.linalg.inv(adaptation_matrix(light, SRGB)).T


def save(linear: np.ndarray, name: str) -> None:
    pixels = np.rint(255 * SRGB.curve.encode(np.clip(EXPOSURE * linear, 0, 1))).astype(np.uint8)
    Image.fromarray(pixels).save(Path(__file__).with_name(name), quality=90)


def main() -> None:
    save(lit_by(LAMP_KELVIN), "warm.jpg")
    window = 1 / (1 + np.exp(-np.linspace(-6, 5, 512)))[:, None]
    save((1 - window) * lit_by(BULB_KELVIN) + window * lit_by(SKY_KELVIN), "two-lights.jpg")


if __name__ == "__main__":
    main()
