"""The metadata that travels with an image from any format to any other."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from greycard.files.metadata import exif
from greycard.files.metadata.ifd import BYTE, RATIONAL, UNDEFINED, Directory, Field, Tree

_ACROSS, _DOWN, _UNIT, _XMP, _IPTC, _PHOTOSHOP, ICC_TAG = 282, 283, 296, 700, 33723, 34377, 34675
_IPTC_RESOURCE = 0x0404
_THUMBNAIL_RESOURCES = (0x0409, 0x040C)
_XMP_ORIENTATION = re.compile(rb"(tiff:Orientation(?:\s*=\s*[\"']|>\s*))[2-8]")


@dataclass(frozen=True, eq=False)
class Metadata:
    """Blocks of bytes, empty where a file has none.

    Attributes:
        exif: A TIFF structure, with no prefix.
        xmp: The XMP packet.
        photoshop: Photoshop's image resources, which hold IPTC.
        icc: The colour profile.
        dpi: Pixels an inch, across and down.
    """

    exif: bytes = b""
    xmp: bytes = b""
    photoshop: bytes = b""
    icc: bytes = b""
    dpi: tuple[float, float] | None = None

    @classmethod
    def from_tiff(cls, tags: Directory) -> "Metadata":
        """Read the first directory of a TIFF file, or of a raw file built like one."""
        inch = {2: 1.0, 3: 2.54}.get(tags.integer(_UNIT, 2), 0.0)
        dpi = [float(number) * inch for tag in (_ACROSS, _DOWN) for number in tags.numbers(tag)[:1]]
        return cls(
            exif=exif.block_of(exif.description(tags), tags),
            xmp=tags.content(_XMP),
            photoshop=tags.content(_PHOTOSHOP),
            icc=tags.content(ICC_TAG),
            dpi=(dpi[0], dpi[1]) if len(dpi) == 2 and all(1 < value < 1e6 for value in dpi) else None,
        ).with_iptc(tags.content(_IPTC))

    def as_tiff(self) -> Tree:
        """Return the tags of a TIFF's first directory, all but the profile."""
        across, down = (Field.of(RATIONAL, [round(min(dpi, 1e6) * 1000), 1000]) for dpi in self.dpi or (72, 72))
        blocks = {_XMP: (BYTE, self.xmp), _IPTC: (UNDEFINED, self.iptc), _PHOTOSHOP: (BYTE, self.photoshop)}
        fields = {tag: Field.of(kind, content) for tag, (kind, content) in blocks.items() if content}
        return {_ACROSS: across, _DOWN: down, _UNIT: exif.short(2), **exif.description(self.tags), **fields}

    @cached_property
    def tags(self) -> Directory:
        return Directory.first(self.exif)

    @property
    def iptc(self) -> bytes:
        return next((content for kind, content, _ in _resources(self.photoshop) if kind == _IPTC_RESOURCE), b"")

    def with_iptc(self, iptc: bytes) -> "Metadata":
        if self.iptc or not iptc:
            return self
        resource = struct.pack(">4sHHI", b"8BIM", _IPTC_RESOURCE, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        return replace(self, photoshop=resource + self.photoshop)

    def without_thumbnails(self) -> "Metadata":
        """Drop the small copies of the image, which would keep the old colours."""
        before, _, rest = self.xmp.partition(b"<xmp:Thumbnails>")
        _, closed, after = rest.partition(b"</xmp:Thumbnails>")
        kept = (whole for kind, _, whole in _resources(self.photoshop) if kind not in _THUMBNAIL_RESOURCES)
        xmp = before + after if closed else self.xmp
        return replace(self, exif=exif.without_thumbnail(self.exif), xmp=xmp, photoshop=b"".join(kept))

    def made_upright(self, size: tuple[int, int]) -> "Metadata":
        """Say that the pixels need no turning, and have `size` (height, width)."""
        return replace(self, exif=exif.made_upright(self.exif, size), xmp=_XMP_ORIENTATION.sub(rb"\g<1>1", self.xmp))


def bare_exif(block: bytes | None) -> bytes:
    return (block or b"").removeprefix(b"Exif\0\0")


def _resources(block: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the kind, the content and the whole of each Photoshop resource."""
    start = 0
    while start + 12 <= len(block):
        content = start + 6 + (block[start + 6] + 2) // 2 * 2 + 4  # After a name, padded to an even length.
        size = int.from_bytes(block[content - 4 : content])
        end = content + size + size % 2
        yield int.from_bytes(block[start + 4 : start + 6]), block[content : content + size], block[start:end]
        start = end
