"""AVIF, read by libvips and written by OpenCV, which both go past 8 bits."""

from pathlib import Path
from typing import Any

import numpy as np

from greycard.files import vips
from greycard.files.formats.heic import coded_values, read_container
from greycard.files.formats.stored import Format, Request, StoredImage

DEFAULT_QUALITY = 85
_LOSSLESS = 100


def read(path: Path, request: Request) -> StoredImage:
    def decode(container: Any) -> np.ndarray:
        with vips.opened(path, "heif", unlimited=True) as image:
            pixels = vips.pixels_of(image)
        return pixels if container.mode.startswith("RGB") else pixels[..., [0, 3][: pixels.shape[2] - 2]]

    return read_container(path, request, "avif", decode)


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    import cv2

    from greycard.files.formats import opencv

    pixels, bits = coded_values(stored)
    options = {
        cv2.IMWRITE_AVIF_QUALITY: quality or (_LOSSLESS if stored.lossless else DEFAULT_QUALITY),
        cv2.IMWRITE_AVIF_ALPHA_QUALITY: _LOSSLESS,
        cv2.IMWRITE_AVIF_DEPTH: bits,
    }
    opencv.write(path, ".avif", pixels, stored.metadata, options)
    return []


FORMAT = Format(
    "avif",
    (".avif",),
    rb"....ftyp(....){0,32}avi[fs]",
    read,
    write,
    channels=(3, 4),
    longest_side=32768,
    lacks=("IPTC",),
)
