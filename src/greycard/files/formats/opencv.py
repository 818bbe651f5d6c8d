"""Writing through OpenCV, whose WebP and AVIF encoders take the least memory and leave metadata as it is."""

from pathlib import Path

import cv2
import numpy as np

from greycard.errors import GreycardError
from greycard.files.metadata.carried import Metadata


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """Turn contiguous RGB(A) into BGR(A), or back, in place."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR, dst=pixels)


def write(path: Path, suffix: str, pixels: np.ndarray, metadata: Metadata, options: dict[int, int]) -> None:
    blocks = {
        cv2.IMAGE_METADATA_EXIF: metadata.exif,
        cv2.IMAGE_METADATA_XMP: metadata.xmp,
        cv2.IMAGE_METADATA_ICCP: metadata.icc,
    }
    blocks = {kind: block for kind, block in blocks.items() if block}
    pixels = np.require(pixels, requirements=["C", "W"])
    try:
        written, coded = cv2.imencodeWithMetadata(
            suffix,
            swap_red_and_blue(pixels),
            list(blocks),
            [np.frombuffer(block, np.uint8) for block in blocks.values()],
            [number for option in options.items() for number in option],
        )
    except cv2.error as error:
        raise GreycardError(f"cannot be written: {error.err}") from error
    finally:
        swap_red_and_blue(pixels)
    if not written:
        raise GreycardError("cannot be written: the encoder refused the image")
    path.write_bytes(coded.data)
