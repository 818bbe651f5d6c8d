"""JPEG. libjpeg-turbo codes the pixels; the segments around them are carried over as they are."""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import simplejpeg

from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.rendered import from_cmyk
from greycard.files.formats.stored import Format, Request, StoredImage
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.ifd import Directory

DEFAULT_QUALITY = 95
_APP0, _APP1, _APP2, _APP11, _APP13, _APP14, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xFE
_END, _SCAN, _QUANTISATION = 0xD9, 0xDA, 0xDB
_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_ROOM = 65533
_JFIF, _EXIF, _XMP = (_APP0, b"JFIF\0"), (_APP1, b"Exif\0\0"), (_APP1, b"http://ns.adobe.com/xap/1.0/\0")
_ICC, _INDEX, _PHOTOSHOP = (_APP2, b"ICC_PROFILE\0"), (_APP2, b"MPF\0"), (_APP13, b"Photoshop 3.0\0")
_MORE_XMP, _CREDENTIALS = (_APP1, b"http://ns.adobe.com/xmp/extension/\0"), (_APP11, b"JP")
_ADOBE = (_APP14, b"Adobe")
# Written anew, or true only of the old pixels.
_NOT_COPIED = (_JFIF, _EXIF, _XMP, _ICC, _PHOTOSHOP, _CREDENTIALS, (_APP0, b"JFXX\0"), _ADOBE)
_INDEX_TAG = 0xB002
_SUBSAMPLINGS = {(1, 1): "444", (2, 1): "422", (2, 2): "420", (1, 2): "440", (4, 1): "411"}
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)


@dataclass(frozen=True)
class _Segment:
    marker: int
    content: bytes
    start: int = 0

    def holds(self, kind: tuple[int, bytes]) -> bool:
        return self.marker == kind[0] and self.content.startswith(kind[1])

    def __bytes__(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.content) + 2) + self.content


@dataclass(frozen=True)
class _Native:
    """`further` holds the later images of the index: bytes to copy, or None for the next of the frames."""

    quality: int = DEFAULT_QUALITY
    subsampling: str = "444"
    segments: tuple[_Segment, ...] = ()
    further: tuple[bytes | None, ...] = ()
    trailer: bytes = b""


def _segments(data: bytes, last: int, position: int = 2) -> tuple[list[_Segment], int]:
    """Return the segments up to the marker `last`, and where that lies."""
    segments: list[_Segment] = []
    while match := _MARKER.search(data, position):
        marker, start = data[match.end() - 1], match.end() + 2
        if marker == last:
            return segments, match.start()
        position = match.end() + int.from_bytes(data[match.end() : start])
        segments.append(_Segment(marker, data[start:position], start))
    raise GreycardError("is truncated: the JPEG data stop before the end of the image")


def _contents(segments: list[_Segment], kind: tuple[int, bytes]) -> list[bytes]:
    return [segment.content[len(kind[1]) :] for segment in segments if segment.holds(kind)]


def _metadata(segments: list[_Segment]) -> Metadata:
    jfif = b"".join(_contents(segments, _JFIF)).ljust(7, b"\0")
    unit, across, down = struct.unpack_from(">BHH", jfif, 2)
    inch = {1: 1.0, 2: 2.54}.get(unit)
    return Metadata(
        exif=b"".join(_contents(segments, _EXIF)),
        xmp=next(iter(_contents(segments, _XMP)), b""),
        photoshop=b"".join(_contents(segments, _PHOTOSHOP)),
        icc=b"".join(part[2:] for part in sorted(_contents(segments, _ICC), key=lambda part: part[:1])),
        dpi=(across * inch, down * inch) if inch and across and down else None,
    )


def read(path: Path, request: Request) -> StoredImage:
    return _decode(path.read_bytes(), request)


def _decode(data: bytes, request: Request, *, whole_file: bool = True) -> StoredImage:
    segments, scan = _segments(data, _SCAN)
    frame = next((segment for segment in segments if segment.marker in _FRAME_HEADERS), _Segment(0, b""))
    header = frame.content
    if len(header) < 9:
        raise GreycardError("is damaged: the JPEG has no frame header")
    bits, height, width, channels = struct.unpack_from(">BHHB", header)
    request.check_size(height, width)
    if bits != 8:
        raise GreycardError(f"is a {bits}-bit JPEG, which greycard does not read")
    metadata, end = _metadata(segments), _segments(data, _END, scan)[1] + 2
    pixels = _pixels(data, segments, frame, scan, end)
    stored = StoredImage(pixels, "jpeg", metadata=metadata, orientation=exif.orientation(metadata.tags))
    if channels == 4:
        if any(segment.marker == _APP14 for segment in segments):  # Adobe stores inks inverted.
            np.invert(pixels, out=pixels)
        stored = from_cmyk(stored)
    if request.long_side:
        return stored
    copied = [
        s for s in segments if (s.marker >> 4 == 0xE or s.marker == _COMMENT) and not any(map(s.holds, _NOT_COPIED))
    ]
    native = _Native(_quality(segments), _subsampling(header), tuple(copied))
    named = {_MORE_XMP: "extended XMP", (_COMMENT, b""): "the JPEG comment"}
    stored = replace(
        stored,
        lossless=False,
        native=native,
        native_names=tuple(name for kind, name in named.items() if _contents(segments, kind)),
        left_out=("content credentials, which sign the old pixels",) if _contents(segments, _CREDENTIALS) else (),
    )
    return _with_further_images(stored, data, end, request) if whole_file else stored


def _pixels(data: bytes, segments: list[_Segment], frame: _Segment, scan: int, end: int) -> np.ndarray:
    """Decode in full, even for a preview: a scaled decode saves a third, but moves the estimate.

    The decoder's warnings are the only sign of damage, so it is not shown the oddities of real cameras that
    harm no pixel and that it would warn of too: stray bytes, and nonsense in the fields that it has no use for.
    """
    channels, sampling = frame.content[5], frame.content[7::3]
    kept = [_Segment(_APP0, _JFIF[1] + struct.pack(">HBHHH", 0x0101, 0, 1, 1, 0))] if _contents(segments, _JFIF) else []
    kept += [s for s in segments if s.marker < _APP0 or (s.holds(_ADOBE) and s.content[11:] in (b"\0", b"\2"))]
    start = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4])
    header = data[scan : start - 3] + b"\0\x3f\0" if frame.marker in _SEQUENTIAL else data[scan:start]
    plain = b"".join([b"\xff\xd8", *map(bytes, kept), header, memoryview(data)[start:end]])
    if channels > 1 and (divmod(sampling[0], 16) not in _SUBSAMPLINGS or sampling[1:3] != b"\x11\x11"):
        pixels = vips.decoded(plain, "jpeg")  # TurboJPEG takes the usual subsamplings only.
        return ~pixels if channels == 4 else pixels  # libvips inverts inks.
    # It would warn of padding after the scan, too.
    padded = re.search(rb"[^\xff]\0\xff+\xd9$", plain[-4096:])
    return simplejpeg.decode_jpeg(plain, {1: "GRAY", 4: "CMYK"}.get(channels, "RGB"), strict=not padded)


def _quality(segments: list[_Segment]) -> int:
    """Return the libjpeg quality whose luminance steps are as fine as the file's."""
    table = next((segment.content for segment in segments if segment.marker == _QUANTISATION), b"\x10")
    steps = np.frombuffer(table[1:65], np.uint8)
    if table[0] >> 4 or len(steps) < 64:
        return DEFAULT_QUALITY
    qualities = np.arange(100, 0, -1)
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)
    candidates = ((_standard_steps() * percent[:, None] + 50) // 100).clip(1, 255)
    return int(qualities[np.argmin(np.abs(np.log(candidates / steps.clip(1)).mean(axis=1)))])


def _standard_steps() -> np.ndarray:
    sample = simplejpeg.encode_jpeg(np.zeros((8, 8, 3), np.uint8), quality=50)
    table = next(segment.content for segment in _segments(sample, _SCAN)[0] if segment.marker == _QUANTISATION)
    return np.frombuffer(table[1:65], np.uint8).astype(int)


def _subsampling(header: bytes) -> str:
    luma, chroma = header[7], header[10] if len(header) > 10 else 0x11
    return _SUBSAMPLINGS.get(((luma >> 4) // max(chroma >> 4, 1), (luma & 15) // max(chroma & 15, 1)), "444")


def _with_further_images(stored: StoredImage, data: bytes, end: int, request: Request) -> StoredImage:
    """Add what follows the first image: previews and stereo frames to correct, and the rest to copy."""
    native: _Native = stored.native
    index = next((segment for segment in native.segments if segment.holds(_INDEX)), None)
    tags = Directory.first(index.content[4:] if index else b"")
    rows = tags.content(_INDEX_TAG)
    frames, further, names, left_out = [], list[bytes | None](), [], stored.left_out
    for kind, size, offset, _ in struct.iter_unpack(tags.layout.order + "4I", rows[16 : len(rows) // 16 * 16]):
        start = index.start + 4 + offset if index else 0
        image = data[start : start + size]
        if len(image) < size or not image.startswith(b"\xff\xd8"):  # Editors often leave the index behind.
            left_out += ("further images that its index lists but that it does not hold",)
            return replace(stored, native=replace(native, segments=_without_index(native.segments)), left_out=left_out)
        end = max(end, start + size)
        is_view = (kind >> 16) & 0xFF in (1, 2)
        further.append(None if is_view else image)
        frames += [_decode(image, request, whole_file=False)] if is_view else []
        names += {1: [], 2: ["further frames"]}.get((kind >> 16) & 0xFF, ["the gain map or depth map"])
    trailer = data[end:] if data[end:].strip(b"\0\xff") else b""
    if b"\xff\xd8\xff" in trailer[:4096] and b"Container" not in stored.metadata.xmp and b"ftyp" not in trailer:
        trailer, left_out = b"", (*left_out, "a preview in the old colours")
    names += ["the video or other data after the image"] if trailer else []
    return replace(
        stored,
        frames=tuple(frames),
        native=replace(native, further=tuple(further), trailer=trailer),
        native_names=tuple(dict.fromkeys([*stored.native_names, *names])),
        left_out=left_out,
    )


def _without_index(segments: tuple[_Segment, ...]) -> tuple[_Segment, ...]:
    return tuple(segment for segment in segments if not segment.holds(_INDEX))


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    left_out: list[str] = []
    parts = _encode(stored, quality, left_out)
    with path.open("wb") as file:
        file.writelines(parts)
    return left_out


def _encode(stored: StoredImage, quality: int | None, left_out: list[str]) -> list[bytes | memoryview]:
    native: _Native = stored.native or _Native()
    coded = simplejpeg.encode_jpeg(
        np.ascontiguousarray(stored.pixels),
        quality or native.quality,
        "GRAY" if stored.monochrome else "RGB",
        "Gray" if stored.monochrome else native.subsampling,
        fastdct=False,
    )
    body = memoryview(coded)[4 + int.from_bytes(coded[4:6]) :]  # Without the encoder's JFIF segment.
    frames = (replace(frame, metadata=frame.metadata.without_thumbnails()) for frame in stored.frames)
    further = [image or b"".join(_encode(next(frames), quality, left_out)) for image in native.further]
    segments = [*_metadata_segments(stored.metadata, left_out), *native.segments]
    head = bytearray(b"\xff\xd8" + b"".join(map(bytes, segments)))
    if further:
        position = next(i for i, segment in enumerate(segments) if segment.holds(_INDEX))
        start = 2 + sum(len(segment.content) + 4 for segment in segments[:position]) + 8
        _renew_index(head, start, [len(head) + len(body), *map(len, further)])
    return [bytes(head), body, *further, native.trailer]


def _renew_index(head: bytearray, start: int, sizes: list[int]) -> None:
    tags = Directory.first(bytes(head[start:]))
    for number, size in enumerate(sizes):
        offset = sum(sizes[:number]) - start if number else 0
        struct.pack_into(
            tags.layout.order + "II", head, start + tags.entries[_INDEX_TAG].start + 16 * number + 4, size, offset
        )


def _metadata_segments(metadata: Metadata, left_out: list[str]) -> list[_Segment]:
    def parts(kind: tuple[int, bytes], content: bytes, reserve: int = 0) -> list[bytes]:
        room = _ROOM - len(kind[1]) - reserve
        return [content[start : start + room] for start in range(0, len(content), room)]

    block, xmp = metadata.exif, metadata.xmp
    if len(parts(_EXIF, block)) > 1:
        block = exif.block_of(exif.description(metadata.tags), metadata.tags)
    if len(parts(_EXIF, block)) > 1:
        block = exif.block_of(
            exif.with_details(exif.description(metadata.tags), {exif.MAKER_NOTE: None}), metadata.tags
        )
        left_out.append("maker notes too large for JPEG")
    if len(parts(_XMP, xmp)) > 1:
        xmp = b""
        left_out.append("XMP too large for JPEG")
    density = (1, *(min(max(round(dpi), 1), 65535) for dpi in metadata.dpi)) if metadata.dpi else (0, 1, 1)
    profile = parts(_ICC, metadata.icc, reserve=2)
    contents = {
        _JFIF: [struct.pack(">HBHHH", 0x0101, *density, 0)] if metadata.dpi or not block else [],
        _EXIF: parts(_EXIF, block),
        _XMP: parts(_XMP, xmp),
        _ICC: [bytes([number, len(profile)]) + part for number, part in enumerate(profile, start=1)],
        _PHOTOSHOP: parts(_PHOTOSHOP, metadata.photoshop),
    }
    return [_Segment(marker, prefix + part) for (marker, prefix), pieces in contents.items() for part in pieces]


FORMAT = Format(
    "jpeg", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), rb"\xff\xd8\xff", read, write, ("uint8",), (1, 3), 65500
)
