"""Make examples/warm.jpg: the public-domain NASA portrait that scikit-image ships, under a warm lamp."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from greycard.colorimetry.adaptation import adaptation_matrix
from greycard.colorimetry.chroma import as_white
from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature

LAMP_KELVIN = 3800
EXPOSURE = 0.75


def main() -> None:
    lamp = as_white(SRGB.rgb_from_xyz @ xyz_from_xy(xy_from_temperature(LAMP_KELVIN)))
    relit = SRGB.decode(data.astronaut()) @ np.linalg.inv(adaptation_matrix(lamp, SRGB)).T
    pixels = np.rint(255 * SRGB.curve.encode(np.clip(EXPOSURE * relit, 0, 1))).astype(np.uint8)
    Image.fromarray(pixels).save(Path(__file__).with_name("warm.jpg"), quality=90)


if __name__ == "__main__":
    main()
