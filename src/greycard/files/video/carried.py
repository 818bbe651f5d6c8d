"""Copying, byte for byte, the metadata that FFmpeg drops: XMP, ratings, capture dates and makers' notes.

The muxer is made to write padding of the right size, which is then overwritten. So no frame has to move.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

_LARGEST = 2**26  # Bytes; anything larger is not metadata.
_SPARE = 64
ADTS_TAG = b"\x10\x16"  # The only one under which FFmpeg puts AAC in ADTS frames into an AVI.


class Part(NamedTuple):
    """A box of an MP4 or a chunk of an AVI, and where it lies. A RIFF list goes by its own name."""

    name: bytes
    start: int
    body: int
    end: int


@dataclass(frozen=True)
class Carried:
    """Whole parts of the source: those for the `header` of the copy, and those for its end."""

    header: bytes = b""
    trailer: bytes = b""


@dataclass(frozen=True)
class Carrier:
    """`read` takes the parts from a source; `padding` gives the muxer's tags and options; `write` puts them in."""

    read: Callable[[BinaryIO], Carried]
    padding: Callable[[int], tuple[dict[str, str], dict[str, str]]]
    write: Callable[[BinaryIO, Carried], None]


def _parts(file: BinaryIO, order: Literal["big", "little"], within: Part | None = None) -> Iterator[Part]:
    """Yield the boxes (big-endian) or chunks (little-endian) of a file or of a part, as far as they are sound."""
    start, last = (0, file.seek(0, 2)) if within is None else (within.body, within.end)
    while start + 8 <= last:
        file.seek(start)
        head = file.read(16)
        if order == "big":
            name, size, body = head[4:8], int.from_bytes(head[:4]), start + 8
            size, body = (int.from_bytes(head[8:]), body + 8) if size == 1 else (size, body)
        else:
            size = 8 + (int.from_bytes(head[4:8], order) + 1) // 2 * 2
            name, body = (head[8:12], start + 12) if head[:4] in (b"RIFF", b"LIST") else (head[:4], start + 8)
        if not body <= start + size <= last:
            return
        yield Part(name, start, body, start + size)
        start += size


def _content(file: BinaryIO, parts: list[Part]) -> bytes:
    def read(part: Part) -> bytes:
        file.seek(part.start)
        return file.read(part.end - part.start)

    return b"".join(read(part) for part in parts if part.end - part.start <= _LARGEST)


def _inside(file: BinaryIO, order: Literal["big", "little"], name: bytes) -> list[Part]:
    return [part for whole in _parts(file, order) if whole.name == name for part in _parts(file, order, whole)]


_DESCRIPTIONS = (b"udta", b"meta", b"uuid")


def _read_boxes(file: BinaryIO) -> Carried:
    header = [box for box in _inside(file, "big", b"moov") if box.name in _DESCRIPTIONS]
    return Carried(_content(file, header), _content(file, [x for x in _parts(file, "big") if x.name in _DESCRIPTIONS]))


def _write_boxes(file: BinaryIO, carried: Carried) -> None:
    if carried.header:
        room = next(box for box in _inside(file, "big", b"moov") if box.name == b"udta")
        left = room.end - room.start - len(carried.header)
        file.seek(room.start)
        file.write(carried.header + left.to_bytes(4) + b"free" + bytes(left - 8))
    file.seek(0, 2)
    file.write(carried.trailer)


# What the muxer writes itself. In AVI, INFO holds the tags that FFmpeg knows.
_STRUCTURE = (b"hdrl", b"avih", b"strl", b"odml", b"INFO", b"JUNK", b"movi", b"idx1")


def _read_chunks(file: BinaryIO) -> Carried:
    chunks = _inside(file, "little", b"AVI ")
    chunks += [chunk for whole in chunks if whole.name == b"hdrl" for chunk in _parts(file, "little", whole)]
    return Carried(_content(file, [chunk for chunk in chunks if chunk.name not in _STRUCTURE]))


def _write_chunks(file: BinaryIO, carried: Carried) -> None:
    chunks = _inside(file, "little", b"AVI ")
    for chunk in [chunk for track in _parts(file, "little", chunks[0]) for chunk in _parts(file, "little", track)]:
        file.seek(chunk.body)
        if chunk.name == b"strf" and file.read(2) == ADTS_TAG:  # Older players know only AAC's usual tag.
            rates = file.read(14)
            file.seek(chunk.body)
            file.write(b"\xff\0" + rates + b"\0\0")  # With no extension, which would mean another thing now.
    room = next(chunk for chunk in chunks if chunk.name == b"JUNK")
    file.seek(room.start)
    file.write(carried.header + b"JUNK" + (room.end - room.body - len(carried.header)).to_bytes(4, "little"))


BOXES = Carrier(_read_boxes, lambda size: ({"padding": " " * (size + _SPARE)}, {}), _write_boxes)
CHUNKS = Carrier(_read_chunks, lambda size: ({}, {"metadata_header_padding": str(size + _SPARE)}), _write_chunks)
