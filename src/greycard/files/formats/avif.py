"""AVIF, read by libvips and written by OpenCV, which both go past 8 bits."""

from pathlib import Path

import cv2
import numpy as np

from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.heic import coded_values, read_container
from greycard.files.picture import Picture, Request

DEFAULT_QUALITY = 85
_LOSSLESS = 100


def read(path: Path, request: Request) -> Picture:
    def decode(_: object) -> np.ndarray:
        with vips.opened(path, "heif", unlimited=True) as image:
            return vips.pixels_of(image)

    return read_container(path, request, "avif", decode)


def write(picture: Picture, path: Path, quality: int | None) -> list[str]:
    pixels, bits = coded_values(picture)
    metadata = picture.metadata
    blocks = {cv2.IMAGE_METADATA_EXIF: metadata.exif, cv2.IMAGE_METADATA_XMP: metadata.xmp}
    blocks = {kind: block for kind, block in (blocks | {cv2.IMAGE_METADATA_ICCP: metadata.icc}).items() if block}
    options = {
        cv2.IMWRITE_AVIF_QUALITY: quality or (_LOSSLESS if picture.lossless else DEFAULT_QUALITY),
        cv2.IMWRITE_AVIF_ALPHA_QUALITY: _LOSSLESS,
        cv2.IMWRITE_AVIF_DEPTH: bits,
    }
    written, coded = cv2.imencodeWithMetadata(
        ".avif",
        cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR),
        list(blocks),
        [np.frombuffer(block, np.uint8) for block in blocks.values()],
        [number for option in options.items() for number in option],
    )
    if not written:
        raise GreycardError("the AVIF encoder refused the image")
    path.write_bytes(coded.data)
    return ["IPTC"] if metadata.iptc else []
