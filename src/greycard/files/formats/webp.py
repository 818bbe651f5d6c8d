"""WebP. libvips codes the pixels; the chunks around them are carried over as they are."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.stored import CREDENTIALS, Format, Request, StoredImage
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata, bare_exif

DEFAULT_QUALITY = 93
_DEFAULT_EFFORT = 2  # As true to the pixels as quality 92 at the usual effort, in half the time and 7% more bytes.
_OF_PIXELS = (b"ANIM", b"ANMF", b"ALPH", b"VP8 ", b"VP8L")
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04, b"ANIM": 0x02}
_ALPHA_FLAG = 0x10
# Where the width starts, its bits, the bits from there to the height, and what is added to both.
_SIZE_FIELDS = {b"VP8X": (4, 24, 24, 1), b"VP8L": (1, 14, 14, 1), b"VP8 ": (6, 14, 16, 0)}
Chunk = tuple[bytes, bytes]


class _Native(NamedTuple):
    delays_ms: list[int] | None = None
    loops: int = 0
    others: tuple[Chunk, ...] = ()


def _chunks(data: bytes, start: int = 12) -> Iterator[Chunk]:
    while start + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, start)
        yield kind, data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


def _canvas(chunks: list[Chunk]) -> tuple[int, int]:
    """Return the height and the width, since libvips takes the memory for them as soon as it opens a file."""
    kind, content = chunks[0] if chunks else (b"", b"")
    start, bits, stride, least = _SIZE_FIELDS.get(kind, (0, 0, 0, 0))
    number = int.from_bytes(content[start : start + 6], "little")
    return (number >> stride) % 2**bits + least, number % 2**bits + least


def read(path: Path, request: Request) -> StoredImage:
    data = path.read_bytes()
    end = int.from_bytes(data[4:8], "little") + 8
    if end > len(data):
        raise GreycardError("is truncated: the WebP data stop before the end of the image")
    chunks = list(_chunks(data[:end]))
    found, others = (
        dict(chunks),
        [chunk for chunk in chunks if chunk[0] not in (*_OF_PIXELS, *_FLAGS, b"VP8X", b"C2PA")],
    )
    metadata = Metadata(bare_exif(found.get(b"EXIF")), found.get(b"XMP ", b""), icc=found.get(b"ICCP", b""))
    height, width = _canvas(chunks)
    frames = 1 if request.long_side else max(1, sum(kind == b"ANMF" for kind, _ in chunks))
    with request.decoding(height * frames, width), vips.opened(path, "webp", n=frames) as image:
        first, *rest = np.split(vips.pixels_of(image), frames)
        native = _Native(vips.field(image, "delay"), vips.field(image, "loop", 0), tuple(others))
    return StoredImage(
        first,
        "webp",
        metadata=metadata,
        orientation=exif.orientation(metadata.tags),
        lossless=b"VP8 " not in found | dict(_chunks(found.get(b"ANMF", b""), 16)),
        frames=tuple(StoredImage(frame, "webp") for frame in rest),
        native=native,
        trailer=data[end:],
        native_names=("the further frames of the animation",) * bool(rest) + ("private WebP chunks",) * bool(others),
        left_out=(CREDENTIALS,) * (b"C2PA" in found),
    )


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    native, metadata = stored.native or _Native(), stored.metadata
    height, width, channels = stored.pixels.shape
    pixels = np.concatenate([frame.pixels for frame in (stored, *stored.frames)]) if stored.frames else stored.pixels
    with vips.wrapped(pixels) as image:
        if stored.frames:
            from pyvips import GValue

            image.set_type(GValue.array_int_type, "delay", native.delays_ms)
            image.set_type(GValue.gint_type, "loop", native.loops)
        default = {"lossless": True, "exact": True} if stored.lossless else {"effort": _DEFAULT_EFFORT}
        options = default if quality is None else {}
        coded = image.webpsave_buffer(Q=quality or DEFAULT_QUALITY, page_height=height, keep="none", **options)
    body = [chunk for chunk in _chunks(coded) if chunk[0] in _OF_PIXELS]
    every = [(b"ICCP", metadata.icc), *body, (b"EXIF", metadata.exif), (b"XMP ", metadata.xmp), *native.others]
    chunks = [chunk for chunk in every if chunk[1]]
    flags = sum(_FLAGS.get(kind, 0) for kind, _ in chunks) + _ALPHA_FLAG * (channels == 4)
    header = flags.to_bytes(4, "little") + (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    parts = [struct.pack("<4sI", kind, len(c)) + c + bytes(len(c) % 2) for kind, c in [(b"VP8X", header), *chunks]]
    with path.open("wb") as file:
        file.writelines([struct.pack("<4sI4s", b"RIFF", 4 + sum(map(len, parts)), b"WEBP"), *parts])
    return []


FORMAT = Format("webp", (".webp",), rb"RIFF....WEBP", read, write, ("uint8",), (3, 4), 16383, lacks=("IPTC",))
