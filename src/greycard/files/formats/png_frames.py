"""The frames of an animated PNG, each taken apart as a PNG of its own and put together again.

A frame is corrected as it is stored, so its place, its time and the way that it is laid over the last one all stay.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import count

from greycard.errors import GreycardError

Chunk = tuple[bytes, bytes]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CONTROL_BYTES = 26


def packed(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def frame_sizes(chunks: Iterable[Chunk]) -> list[tuple[int, int]]:
    """Return the height and width of each frame."""
    controls = [content for kind, content in chunks if kind == b"fcTL"]
    if any(len(control) != _CONTROL_BYTES for control in controls):
        raise GreycardError("is damaged in the header of a frame")
    return [struct.unpack_from(">II", control, 4)[::-1] for control in controls]


def further_frames(chunks: list[Chunk]) -> tuple[list[bytes | None], list[bytes]]:
    """Return each image's fcTL chunk without its number, and as files all the images but the first.

    The first has no such chunk if it is only for viewers that show no animation.
    """
    found, controls, streams = dict(chunks), list[bytes | None]([None]), [bytearray()]
    for kind, content in chunks:
        if kind == b"fcTL" and streams != [b""]:
            controls.append(content[4:])
            streams.append(bytearray())
        elif kind == b"fcTL":
            controls[0] = content[4:]
        elif kind in (b"IDAT", b"fdAT"):
            streams[-1] += packed(b"IDAT", content[4 * (kind == b"fdAT") :])
    palette = b"".join(packed(kind, found[kind]) for kind in (b"PLTE", b"tRNS") if kind in found)
    headers = (SIGNATURE + packed(b"IHDR", control[:8] + found[b"IHDR"][8:]) for control in controls[1:] if control)
    files = [
        header + palette + stream + packed(b"IEND", b"") for header, stream in zip(headers, streams[1:], strict=True)
    ]
    return controls, files


def animated(controls: list[bytes | None], images: Iterable[list[bytes]]) -> Iterator[Chunk]:
    """Yield the chunks of the pixels, given the content of each image's IDAT chunks."""
    numbers = (number.to_bytes(4) for number in count())
    for index, (control, parts) in enumerate(zip(controls, images, strict=True)):
        if control:
            yield b"fcTL", next(numbers) + control
        for part in parts:
            yield (b"fdAT", next(numbers) + part) if index else (b"IDAT", part)
