"""AVIF: AV1 in a HEIF container."""

from functools import partial

import numpy as np

from greycard.files import vips
from greycard.files.formats import heif
from greycard.files.formats.stored import Format

DEFAULT_QUALITY = 85


def _encode(pixels: np.ndarray, coding: heif.Coding, quality: int | None) -> bytes:
    with vips.wrapped(pixels) as image:
        return image.heifsave_buffer(
            compression="av1",
            bitdepth=coding.bits,
            Q=quality or 100,
            lossless=quality is None,
            subsample_mode="off" if coding.chroma == 444 else "on",
            effort=0,
            keep="none",
        )


_CODEC = heif.Codec("avif", b"av01", DEFAULT_QUALITY, partial(vips.decoded, loader="heif"), _encode)
FORMAT = Format(
    "avif",
    (".avif",),
    rb"....ftyp((....){0,32}avi[fs]|.*infe.{8}av01)",
    partial(heif.read, codec=_CODEC),
    partial(heif.write, codec=_CODEC),
    channels=(3, 4),
    longest_side=32768,
    lacks=("IPTC",),
)
