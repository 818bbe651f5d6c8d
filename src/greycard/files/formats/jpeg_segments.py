"""The segments of a JPEG around its pixels: metadata, and the index of further images (MPF)."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from greycard.errors import GreycardError
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.ifd import LONG, UNDEFINED, Directory, Field

Kind = tuple[int, bytes]  # A marker, and what its content starts with.

APP0, END, SCAN = 0xE0, 0xD9, 0xDA
JFIF, EXIF, XMP = (APP0, b"JFIF\0"), (0xE1, b"Exif\0\0"), (0xE1, b"http://ns.adobe.com/xap/1.0/\0")
ICC, INDEX, PHOTOSHOP = (0xE2, b"ICC_PROFILE\0"), (0xE2, b"MPF\0"), (0xED, b"Photoshop 3.0\0")
MORE_XMP, GAIN_MAP = (0xE1, b"http://ns.adobe.com/xmp/extension/\0"), (0xE2, b"urn:iso:std:iso:ts:21496:-1\0")
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_ROOM = 65533
_INDEX_VERSION, _INDEX_COUNT, _INDEX_ROWS = 0xB000, 0xB001, 0xB002
_XMP_POINTER = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/" xmpNote:HasExtendedXMP="%b"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


@dataclass(frozen=True)
class Segment:
    marker: int
    content: bytes
    start: int = 0

    @classmethod
    def of(cls, kind: Kind, content: bytes) -> "Segment":
        return cls(kind[0], kind[1] + content)

    def holds(self, *kinds: Kind) -> bool:
        return any(self.marker == marker and self.content.startswith(prefix) for marker, prefix in kinds)

    def __bytes__(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.content) + 2) + self.content


def split(data: bytes, last: int, position: int = 2) -> tuple[list[Segment], int]:
    """Return the segments up to the marker `last`, and where that lies."""
    segments: list[Segment] = []
    while match := _MARKER.search(data, position):
        marker, start = data[match.end() - 1], match.end() + 2
        if marker == last:
            return segments, match.start()
        position = match.end() + int.from_bytes(data[match.end() : start])
        segments.append(Segment(marker, data[start:position], start))
    raise GreycardError("is truncated: the JPEG data stop before the end of the image")


def contents(segments: Iterable[Segment], kind: Kind) -> list[bytes]:
    return [segment.content[len(kind[1]) :] for segment in segments if segment.holds(kind)]


def jfif(dpi: tuple[float, float] | None = None) -> Segment:
    density = (1, *(min(max(round(each), 1), 65535) for each in dpi)) if dpi else (0, 1, 1)
    return Segment.of(JFIF, struct.pack(">HBHHH", 0x0101, *density, 0))


def metadata_in(segments: list[Segment]) -> Metadata:
    unit, across, down = struct.unpack_from(">BHH", b"".join(contents(segments, JFIF)).ljust(7, b"\0"), 2)
    inch = {1: 1.0, 2: 2.54}.get(unit)
    return Metadata(
        exif=b"".join(contents(segments, EXIF)),
        xmp=next(iter(contents(segments, XMP)), b""),
        photoshop=b"".join(contents(segments, PHOTOSHOP)),
        icc=b"".join(part[2:] for part in sorted(contents(segments, ICC), key=lambda part: part[:1])),
        dpi=(across * inch, down * inch) if inch and across and down else None,
    )


def _parts(kind: Kind, content: bytes, reserve: int = 0) -> dict[int, bytes]:
    """Return the pieces of `content` that each fit a segment, by where they start."""
    room = _ROOM - len(kind[1]) - reserve
    return {start: content[start : start + room] for start in range(0, len(content), room)}


def _xmp_segments(xmp: bytes) -> list[Segment]:
    """A packet that is too large for one segment becomes extended XMP, which is named by its digest."""
    if len(_parts(XMP, xmp)) > 1:
        xmp = re.sub(rb"<\?xpacket[^>]*>", b"", xmp).strip(b"\0 \t\r\n")
    if len(_parts(XMP, xmp)) < 2:
        return [Segment.of(XMP, xmp)] if xmp else []
    import hashlib

    name = hashlib.md5(xmp, usedforsecurity=False).hexdigest().upper().encode()
    parts = _parts(MORE_XMP, xmp, reserve=40).items()
    more = [Segment.of(MORE_XMP, name + struct.pack(">II", len(xmp), start) + part) for start, part in parts]
    return [Segment.of(XMP, _XMP_POINTER % name), *more]


def segments_of(metadata: Metadata, left_out: list[str]) -> list[Segment]:
    block, tags = metadata.exif, metadata.tags
    if len(_parts(EXIF, block)) > 1:
        block = exif.block_of(exif.description(tags), tags)
    if len(_parts(EXIF, block)) > 1:
        block = exif.block_of(exif.with_details(exif.description(tags), {exif.MAKER_NOTE: None}), tags)
        left_out.append("maker notes too large for JPEG")
    profile = list(_parts(ICC, metadata.icc, reserve=2).values())
    return [
        *([jfif(metadata.dpi)] if metadata.dpi or not block else []),
        *(Segment.of(EXIF, part) for part in _parts(EXIF, block).values()),
        *_xmp_segments(metadata.xmp),
        *(Segment.of(ICC, bytes([number, len(profile)]) + part) for number, part in enumerate(profile, start=1)),
        *(Segment.of(PHOTOSHOP, part) for part in _parts(PHOTOSHOP, metadata.photoshop).values()),
    ]


def indexed(segments: Iterable[Segment]) -> list[tuple[int, int, int]]:
    """Return the class, the start in the file and the size of each further image that the index lists."""
    index = next((segment for segment in segments if segment.holds(INDEX)), Segment(0, b""))
    tags = Directory.first(index.content[4:])
    rows = tags.content(_INDEX_ROWS)
    listed = struct.iter_unpack(tags.layout.order + "4I", rows[16 : len(rows) // 16 * 16])
    return [((kind >> 16) & 0xFF, index.start + 4 + offset, size) for kind, size, offset, _ in listed]


def index_of_two() -> Segment:
    """Return an index of a main image and one more, whose places `renew_index` fills in."""
    rows = Field.of(UNDEFINED, struct.pack("<8I", 0x030000, *[0] * 7))
    tree = {_INDEX_VERSION: Field.of(UNDEFINED, b"0100"), _INDEX_COUNT: Field.of(LONG, [2]), _INDEX_ROWS: rows}
    return Segment.of(INDEX, exif.block_of(tree, Directory(b"")))


def renew_index(head: bytearray, places: list[tuple[int, int]]) -> None:
    """Enter each image's start and size in the index among the segments in `head`."""
    start = next(s.start for s in split(bytes(head) + b"\xff\xd9", END)[0] if s.holds(INDEX)) + 4
    tags = Directory.first(bytes(head[start:]))
    for number, (offset, size) in enumerate(places):
        row = start + tags.entries[_INDEX_ROWS].start + 16 * number
        struct.pack_into(tags.layout.order + "II", head, row + 4, size, offset and offset - start)
