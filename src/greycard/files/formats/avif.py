"""AVIF, read by libvips and written by OpenCV, which both go past 8 bits."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from greycard.files.formats import opencv, vips
from greycard.files.formats.heic import coded_values, read_container
from greycard.files.formats.stored import Request, StoredImage

DEFAULT_QUALITY = 85
_LOSSLESS = 100


def read(path: Path, request: Request) -> StoredImage:
    def decode(container: Any) -> np.ndarray:
        with vips.opened(path, "heif", unlimited=True) as image:
            pixels = vips.pixels_of(image)
        return pixels if container.mode.startswith("RGB") else pixels[..., [0, 3][: pixels.shape[2] - 2]]

    return read_container(path, request, "avif", decode)


def write(picture: StoredImage, path: Path, quality: int | None) -> list[str]:
    pixels, bits = coded_values(picture)
    options = {
        cv2.IMWRITE_AVIF_QUALITY: quality or (_LOSSLESS if picture.lossless else DEFAULT_QUALITY),
        cv2.IMWRITE_AVIF_ALPHA_QUALITY: _LOSSLESS,
        cv2.IMWRITE_AVIF_DEPTH: bits,
    }
    opencv.write(path, ".avif", pixels, picture.metadata, options)
    return ["IPTC"] if picture.metadata.iptc else []
