"""WebP, read by libvips and written by Pillow, which leaves metadata as it finds it."""

import struct
from pathlib import Path

import numpy as np

from greycard.errors import GreycardError
from greycard.files import exif, vips
from greycard.files.metadata import Metadata, bare_exif
from greycard.files.picture import Picture, Request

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


def read(path: Path, request: Request) -> Picture:
    found = _chunks(path.read_bytes())
    metadata = Metadata(bare_exif(found.get(b"EXIF")), found.get(b"XMP ", b""), icc=found.get(b"ICCP", b""))
    with vips.opened(path, "webp", n=1 if request.long_side else -1) as image:
        request.check_size(image.height, image.width)
        first, *rest = np.split(vips.pixels_of(image), image.height // image.get_page_height())
        timing = {"duration": vips.field(image, "delay"), "loop": vips.field(image, "loop", 0)}
    return Picture(
        first,
        "webp",
        metadata=metadata,
        orientation=exif.orientation(metadata.tags),
        lossless=b"VP8 " not in found,
        frames=tuple(Picture(frame, "webp") for frame in rest),
        native=timing if rest else None,
        native_names=("the further frames of the animation",) if rest else (),
    )


def write(picture: Picture, path: Path, quality: int | None) -> list[str]:
    from PIL import Image

    first, *rest = (Image.fromarray(frame.pixels) for frame in (picture, *picture.frames))
    metadata, lossless = picture.metadata, picture.lossless and quality is None
    first.save(
        path,
        "WEBP",
        save_all=bool(rest),
        append_images=rest,
        lossless=lossless,
        quality=25 if lossless else quality or DEFAULT_QUALITY,  # Without loss, quality is effort.
        method=2,
        exact=True,
        exif=metadata.exif,
        xmp=metadata.xmp,
        icc_profile=metadata.icc,
        **picture.native or {},
    )
    return ["IPTC"] if metadata.iptc else []
