"""HEIC: HEVC in a HEIF container. The encoder is under the GPL, and so is an extra."""

import io
import math
from functools import partial

import numpy as np

from greycard.files.blame import CodecError
from greycard.files.formats import heif
from greycard.files.formats.stored import Format

DEFAULT_QUALITY = 65
_TILE = 512  # As phones store them; the encoder then needs far less memory.
_MOST_TILES = 400  # Readers limit the number of items.


def _decode(data: bytes) -> np.ndarray:
    import pi_heif

    images = pi_heif.open_heif(data, convert_hdr_to_8bit=False)
    if len(images) == 0:  # It passes over any that it cannot make sense of.
        raise CodecError("its image cannot be decoded")
    return np.array(images)


def _encode(pixels: np.ndarray, coding: heif.Coding, quality: int | None) -> bytes:
    import pillow_heif

    height, width, channels = pixels.shape
    tiled = min(height, width) > 2 * _TILE and channels == 3
    values = np.ascontiguousarray(pixels if coding.bits == 8 else pixels >> 16 - coding.bits)
    file = io.BytesIO()
    pillow_heif.encode(
        "RGBA"[:channels] + (f";{coding.bits}" if coding.bits > 8 else ""),
        (width, height),
        values.data.cast("B"),
        file,
        chroma=coding.chroma,
        tile_size=_TILE * math.ceil(math.sqrt(height * width / _MOST_TILES) / _TILE) if tiled else 0,
        enc_params={"preset": "superfast"},
        **{"quality": quality} if quality else {"quality": -1, "matrix_coefficients": 0},
    )
    return file.getvalue()


_CODEC = heif.Codec("heic", b"hvc1", DEFAULT_QUALITY, _decode, _encode)
FORMAT = Format(
    "heic",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(....){0,32}(hei[cx]|m[is]f1)",
    partial(heif.read, codec=_CODEC),
    partial(heif.write, codec=_CODEC),
    channels=(3, 4),
    longest_side=32768,
    lacks=("IPTC",),
    extra=("pillow_heif", "heic"),
)
