"""HEIC, and the HEIF container that AVIF shares."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from greycard.files.formats.stored import Format, Request, StoredImage
from greycard.files.metadata import h273
from greycard.files.metadata.carried import Metadata, bare_exif

DEFAULT_QUALITY = 65
_TILE = 512  # As phones store them; the encoder then needs far less memory.
_LOSSLESS_MATRIX = 0  # H.273's code for RGB stored as it is.
_STORED_AS_RGB = re.compile(rb"colrnclx....\0\0", re.DOTALL)  # The library hides this box if there is a profile.


def read(path: Path, request: Request) -> StoredImage:
    stored = read_container(path, request, "heic", np.array)
    # A lossless HEIC with a profile does not say so, but no camera keeps all its chroma.
    return replace(stored, lossless=stored.lossless or stored.native == 444)


def read_container(path: Path, request: Request, format_name: str, decode: Callable[[Any], np.ndarray]) -> StoredImage:
    """Read the main image. Its turns are part of the container, so it is decoded upright."""
    import pi_heif

    data = path.read_bytes()
    container = pi_heif.open_heif(data, convert_hdr_to_8bit=False)
    width, height = container.size
    request.check_size(height, width)
    info = container.info
    codes = info.get("nclx_profile") or {}
    transfer = codes.get("transfer_characteristics", 2)
    pixels = decode(container)
    metadata = Metadata(bare_exif(info.get("exif")), info.get("xmp") or b"", icc=info.get("icc_profile") or b"")
    auxiliary = " ".join(info.get("aux", ()))
    lost = {
        "further images or frames": len(container) > 1 or any(brand in data[8:40] for brand in (b"avis", b"msf1")),
        "the gain map": "gainmap" in auxiliary or b"tmap" in data[8:64],
        "the depth map": info.get("depth_images"),
        "the portrait mattes": "matte" in auxiliary,
    }
    return StoredImage(
        pixels.reshape(*pixels.shape[:2], -1),
        format_name,
        h273.space_from_codes(codes.get("color_primaries", 2), transfer),
        metadata.made_upright((height, width)),
        hdr=h273.HDR_CURVES.get(transfer),
        lossless=bool(_STORED_AS_RGB.search(data, 0, 1 << 16)),
        bits=info["bit_depth"] if pixels.itemsize > 1 else None,
        native=info.get("chroma"),
        left_out=tuple(name for name, present in lost.items() if present),
    )


def coded_values(stored: StoredImage) -> tuple[np.ndarray, int]:
    """Return the pixels as HEIF codes them, in their lowest 8, 10 or 12 bits, and that number."""
    if stored.pixels.itemsize == 1:
        return np.ascontiguousarray(stored.pixels), 8
    bits = stored.bits or 12
    dropped = 16 - bits
    return (np.minimum(stored.pixels, 65536 - (1 << dropped)) + (1 << dropped - 1)) >> dropped, bits


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    import pillow_heif

    pixels, bits = coded_values(stored)
    height, width, channels = pixels.shape
    metadata = stored.metadata
    options = {"quality": quality or DEFAULT_QUALITY, "chroma": stored.native or 420}
    if stored.lossless and quality is None:
        options = {"quality": -1, "chroma": 444, "matrix_coefficients": _LOSSLESS_MATRIX}
    pillow_heif.encode(
        ("RGBA" if channels == 4 else "RGB") + (f";{bits}" if bits > 8 else ""),
        (width, height),
        pixels.data.cast("B"),
        path,
        exif=b"Exif\0\0" + metadata.exif if metadata.exif else None,
        xmp=metadata.xmp or None,
        icc_profile=metadata.icc or None,
        tile_size=_TILE if min(height, width) > 2 * _TILE else 0,
        enc_params={"preset": "superfast"},
        **options,
    )
    return []


FORMAT = Format(
    "heic",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(....){0,32}(hei[cx]|m[is]f1)",
    read,
    write,
    channels=(3, 4),
    longest_side=32768,
    lacks=("IPTC",),
    extra=("pillow_heif", "heic"),
)
