"""JPEG. libjpeg-turbo codes the pixels; the segments around them are carried over as they are."""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import simplejpeg

from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats import jpeg_segments as parts
from greycard.files.formats.jpeg_segments import APP0, END, INDEX, JFIF, SCAN, Segment
from greycard.files.formats.rendered import from_cmyk
from greycard.files.formats.stored import CREDENTIALS, Format, GainMap, Request, StoredImage, upright
from greycard.files.metadata import exif

DEFAULT_QUALITY = 95
_QUANTISATION = 0xDB
_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _HIERARCHICAL = (0xC0, 0xC1, 0xC9), 0xDE
_ADOBE, _SIGNED, _COMMENT = (0xEE, b"Adobe"), (0xEB, b"JP"), (0xFE, b"")
# Written anew, or true only of the old pixels.
_NOT_COPIED = (JFIF, parts.EXIF, parts.XMP, parts.ICC, parts.PHOTOSHOP, _SIGNED, (APP0, b"JFXX\0"), _ADOBE)
_NAMES = {parts.MORE_XMP: "extended XMP", _COMMENT: "the JPEG comment"}
_SUBSAMPLINGS = {(1, 1): "444", (2, 1): "422", (2, 2): "420", (1, 2): "440", (4, 1): "411"}
_PREVIEW, _VIEW = 1, 2  # Classes in the index.


@dataclass(frozen=True)
class _Native:
    """`further` holds the later images: what lies before each, and bytes to copy or None for the next frame."""

    quality: int = DEFAULT_QUALITY
    subsampling: str = "444"
    segments: tuple[Segment, ...] = ()
    further: tuple[tuple[bytes, bytes | None], ...] = ()


def read(path: Path, request: Request) -> StoredImage:
    data = path.read_bytes()
    stored, end = _decode(data, request)
    return stored if request.long_side else _with_further_images(stored, data, end, request)


def _decode(data: bytes, request: Request) -> tuple[StoredImage, int]:
    """Return the first image in `data`, and where it ends."""
    segments, scan = parts.split(data, SCAN)
    frame = next((segment for segment in segments if segment.marker in _FRAME_HEADERS), Segment(0, b""))
    if len(frame.content) < 9:
        raise GreycardError("is damaged: the JPEG has no frame header")
    bits, height, width, channels = struct.unpack_from(">BHHB", frame.content)
    unread = {
        f"a {bits}-bit JPEG": bits != 8,
        f"a JPEG of {channels} channels": channels not in (1, 3, 4),
        "a hierarchical JPEG": any(segment.marker == _HIERARCHICAL for segment in segments),
        "a JPEG that states its height only at its end": height == 0,
    }
    if kind := next((kind for kind, found in unread.items() if found), None):
        raise GreycardError(f"is {kind}, which greycard does not read")
    metadata, end = parts.metadata_in(segments), parts.split(data, END, scan)[1] + 2
    with request.decoding(height, width):
        pixels = _pixels(data, segments, frame, scan, end)
    stored = StoredImage(pixels, "jpeg", metadata=metadata, orientation=exif.orientation(metadata.tags))
    if channels == 4:
        if parts.contents(segments, _ADOBE):  # Adobe stores inks inverted.
            np.invert(pixels, out=pixels)
        stored = from_cmyk(stored)
    if request.long_side:
        return stored, end
    copied = [segment for segment in segments if segment.marker >= APP0 and not segment.holds(*_NOT_COPIED)]
    names = [name for kind, name in _NAMES.items() if parts.contents(copied, kind)]
    names += ["the maker's own JPEG segments"] * any(not s.holds(*_NAMES, INDEX, parts.GAIN_MAP) for s in copied)
    return replace(
        stored,
        lossless=False,
        native=_Native(_quality(segments), _subsampling(frame.content), tuple(copied)),
        native_names=tuple(names),
        left_out=(CREDENTIALS,) if parts.contents(segments, _SIGNED) else (),
    ), end


def _pixels(data: bytes, segments: list[Segment], frame: Segment, scan: int, end: int) -> np.ndarray:
    """Decode in full, even for a preview: a scaled decode saves a third, but moves the estimate.

    The decoder's warnings are the only sign of damage, so it is not shown the oddities of real cameras that
    harm no pixel and that it would warn of too: stray bytes, and nonsense in the fields that it has no use for.
    """
    channels, sampling = frame.content[5], frame.content[7::3]
    transforms = (b"\0", b"\2" if channels == 4 else b"\1")
    kept = [parts.jfif()] if parts.contents(segments, JFIF) else []
    kept += [s for s in segments if s.marker < APP0 or (s.holds(_ADOBE) and s.content[11:12] in transforms)]
    start = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4])
    header = data[scan : start - 3] + b"\0\x3f\0" if frame.marker in _SEQUENTIAL else data[scan:start]
    plain = b"".join([b"\xff\xd8", *map(bytes, kept), header, memoryview(data)[start:end]])
    usual = divmod(sampling[0], 16) in _SUBSAMPLINGS and sampling[1:] == (b"\x11\x11" + sampling[:1])[: channels - 1]
    if channels > 1 and not usual:  # TurboJPEG's interface takes the usual subsamplings only.
        pixels = vips.decoded(plain, "jpeg")
        return ~pixels if channels == 4 else pixels  # libvips inverts inks.
    padded = re.search(rb"[^\xff]\0\xff+\xd9$", plain[-256:])  # It would warn of zeros after the scan, too.
    return simplejpeg.decode_jpeg(plain, {1: "GRAY", 4: "CMYK"}.get(channels, "RGB"), strict=not padded)


def _quality(segments: list[Segment]) -> int:
    """Return the libjpeg quality whose luminance steps are as fine as the file's."""
    table = next((segment.content for segment in segments if segment.marker == _QUANTISATION), b"\x10")
    steps = np.frombuffer(table[1:65], np.uint8)
    if len(steps) < 64 or table[0] >> 4:
        return DEFAULT_QUALITY
    sample = simplejpeg.encode_jpeg(np.zeros((8, 8, 3), np.uint8), quality=50)
    standard = np.frombuffer(parts.contents(parts.split(sample, SCAN)[0], (_QUANTISATION, b"\0"))[0][:64], np.uint8)
    qualities = np.arange(100, 0, -1)
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)
    candidates = ((standard * percent[:, None] + 50) // 100).clip(1, 255)
    return int(qualities[np.argmin(np.abs(np.log(candidates / steps.clip(1)).mean(axis=1)))])


def _subsampling(header: bytes) -> str:
    luma, chroma = header[7], header[10] if len(header) > 10 else 0x11
    return _SUBSAMPLINGS.get(((luma >> 4) // max(chroma >> 4, 1), (luma & 15) // max(chroma & 15, 1)), "444")


def _with_further_images(stored: StoredImage, data: bytes, end: int, request: Request) -> StoredImage:
    """Add what follows the first image: previews and stereo frames to correct, and the rest to copy."""
    native: _Native = stored.native
    listed = parts.indexed(native.segments)
    if not all(start + size <= len(data) and data.startswith(b"\xff\xd8", start) for _, start, size in listed):
        # Editors often leave the index behind.
        native, listed = replace(native, segments=tuple(s for s in native.segments if not s.holds(INDEX))), []
        stored = replace(stored, left_out=(*stored.left_out, "an index of further images that are not where it says"))
    frames, further, names = [], [], list(stored.native_names)
    for kind, start, size in listed:
        image, corrected = data[start : start + size], kind in (_PREVIEW, _VIEW)
        further.append((data[end:start], None if corrected else image))
        frames += [_decode(image, request)[0]] if corrected else []
        names += {_PREVIEW: [], _VIEW: ["further frames"]}.get(kind, ["the gain map or depth map"])
        names += ["data between its images"] * bool(data[end:start].strip(b"\0\xff"))
        end = max(end, start + size)
    return replace(
        stored,
        frames=tuple(frames),
        trailer=data[end:],
        native=replace(native, further=tuple(further)),
        native_names=tuple(dict.fromkeys(names)),
    )


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    left_out: list[str] = []
    if stored.gain_map:
        stored = replace(stored, native=_holding(stored.gain_map))
    coded = _encode(stored, quality, left_out)
    with path.open("wb") as file:
        file.writelines(coded)
    return left_out


def _holding(gain_map: GainMap) -> _Native:
    """Lay out a gain map from another format as phones do: a second image, which describes itself."""
    pixels = upright(gain_map.decode(), gain_map.orientation)[..., :3]
    whole = [Segment.of(parts.GAIN_MAP, gain_map.iso)] if gain_map.iso else []
    version = [Segment.of(parts.GAIN_MAP, gain_map.iso[:4])] if gain_map.iso else []
    pixels = (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    image = StoredImage(pixels, "jpeg", metadata=gain_map.metadata, native=_Native(segments=tuple(whole)))
    return _Native(segments=(*version, parts.index_of_two()), further=((b"", b"".join(_encode(image, None, []))),))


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
    segments = [*parts.segments_of(stored.metadata, left_out), *native.segments]
    head = bytearray(b"\xff\xd8" + b"".join(map(bytes, segments)))
    frames = (replace(frame, metadata=frame.metadata.without_thumbnails()) for frame in stored.frames)
    places, rest = [(0, len(head) + len(body))], []
    for gap, kept in native.further:
        image = kept or b"".join(_encode(next(frames), quality, left_out))
        places.append((sum(places[-1]) + len(gap), len(image)))
        rest += [gap, image]
    if rest:
        parts.renew_index(head, places)
    return [bytes(head), body, *rest]


_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
FORMAT = Format("jpeg", _SUFFIXES, rb"\xff\xd8\xff", read, write, ("uint8",), (1, 3), 65500, adopts=True)
