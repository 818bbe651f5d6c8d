"""WebP. OpenCV codes stills, in half the memory of the others; animations take libvips and Pillow."""

import struct
from pathlib import Path

import cv2
import numpy as np

from greycard.errors import GreycardError
from greycard.files.formats import opencv, vips
from greycard.files.formats.stored import Request, StoredImage
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata, bare_exif

DEFAULT_QUALITY = 92


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the chunks of a file, with those of its frames; pixel data are left out."""
    if int.from_bytes(data[4:8], "little") + 8 > len(data):
        raise GreycardError("is truncated: the WebP data stop before the end of the image")
    found, start = {}, 12
    while start + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, start)
        found[kind] = data[start + 8 : start + 8 + size] if kind in (b"EXIF", b"XMP ", b"ICCP") else b""
        start += 24 if kind == b"ANMF" else 8 + size + size % 2
    return found


def _still(data: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise GreycardError("is damaged: its pixels cannot be decoded")
    return opencv.swap_red_and_blue(pixels)


def read(path: Path, request: Request) -> StoredImage:
    data = path.read_bytes()
    found = _chunks(data)
    metadata = Metadata(bare_exif(found.get(b"EXIF")), found.get(b"XMP ", b""), icc=found.get(b"ICCP", b""))
    with vips.opened(path, "webp", n=1 if request.long_side else -1) as image:
        request.check_size(image.height, image.width)
        pixels = vips.pixels_of(image) if b"ANMF" in found else _still(data)
        first, *rest = np.split(pixels, image.height // image.get_page_height())
        timing = {"duration": vips.field(image, "delay"), "loop": vips.field(image, "loop", 0)}
    return StoredImage(
        first,
        "webp",
        metadata=metadata,
        orientation=exif.orientation(metadata.tags),
        lossless=b"VP8 " not in found,
        frames=tuple(StoredImage(frame, "webp") for frame in rest),
        native=timing if rest else None,
        native_names=("the further frames of the animation",) if rest else (),
    )


def write(picture: StoredImage, path: Path, quality: int | None) -> list[str]:
    lossless = picture.lossless and quality is None
    if picture.frames:
        _write_animation(picture, path, lossless, quality or DEFAULT_QUALITY)
    else:
        exact = {cv2.IMWRITE_WEBP_LOSSLESS_MODE: cv2.IMWRITE_WEBP_LOSSLESS_PRESERVE_COLOR}
        options = exact if lossless else {cv2.IMWRITE_WEBP_QUALITY: quality or DEFAULT_QUALITY}
        opencv.write(path, ".webp", picture.pixels, picture.metadata, options)
    return ["IPTC"] if picture.metadata.iptc else []


def _write_animation(picture: StoredImage, path: Path, lossless: bool, quality: int) -> None:
    from PIL import Image

    first, *rest = (Image.fromarray(frame.pixels) for frame in (picture, *picture.frames))
    blocks = {"exif": picture.metadata.exif, "xmp": picture.metadata.xmp, "icc_profile": picture.metadata.icc}
    first.save(
        path, "WEBP", save_all=True, append_images=rest, lossless=lossless, quality=quality, **blocks, **picture.native
    )
