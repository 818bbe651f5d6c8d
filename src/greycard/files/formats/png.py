"""PNG. libvips codes the pixels; the chunks around them are carried over as they are."""

import io
import math
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from greycard.colorimetry.curves import LINEAR, SRGB_CURVE, PowerCurve
from greycard.colorimetry.spaces import SRGB, Space
from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.png_frames import SIGNATURE, Chunk, animated, frame_sizes, further_frames, packed
from greycard.files.formats.stored import CREDENTIALS, Format, Request, StoredImage
from greycard.files.metadata import exif, h273, icc
from greycard.files.metadata.carried import Metadata, bare_exif

_HEADER_END = 33
_LINEAR = (100_000).to_bytes(4)
_XMP_KEY, _OLD_XMP_KEY, _IPTC_KEY = b"XML:com.adobe.xmp", b"Raw profile type xmp", b"Raw profile type iptc"
_EXIF_KEYS = (b"Raw profile type exif", b"Raw profile type APP1")
_METADATA_KEYS = (_XMP_KEY, _OLD_XMP_KEY, _IPTC_KEY, *_EXIF_KEYS)
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_STILL_TRUE = (b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL", b"sTER")
# Of how the old pixels were coded, or parts of what `_LOST` names.
_OF_THE_CODING = (b"IHDR", b"IEND", b"PLTE", b"tRNS", b"sBIT", b"hIST", b"sPLT", b"iDOT", b"iCCP", b"gmAP")
_OF_ANIMATION = (b"acTL", b"fcTL", b"fdAT")
_LOST = {b"gdAT": "the gain map", b"caBX": CREDENTIALS}
_KNOWN = (*_STILL_TRUE, *_OF_THE_CODING, *_OF_ANIMATION)
_REWRITTEN = (b"eXIf", b"pHYs")
_LARGEST_TEXT = 1 << 26
_INCHES_A_METRE = 1 / 0.0254


class _Native(NamedTuple):
    chunks: tuple[Chunk, ...] = ()
    controls: list[bytes | None] | None = None  # Of an animation's images.


def _chunks(file: BinaryIO, skipped: tuple[bytes, ...] = ()) -> Iterator[Chunk]:
    """Yield every chunk but those `skipped`. The last, IEND, holds the file's trailer."""
    length = file.seek(0, io.SEEK_END)
    file.seek(len(SIGNATURE))
    while len(header := file.read(8)) == 8:
        size, kind = struct.unpack(">I4s", header)
        if kind == b"IEND":
            yield kind, file.read()[4:]
            return
        if kind in skipped:
            file.seek(size + 4, io.SEEK_CUR)
            continue
        content = file.read(min(size, length))
        if zlib.crc32(kind + content).to_bytes(4) != file.read(4):
            raise GreycardError(f"is truncated or damaged in its {kind.decode('latin-1')!r} chunk")
        yield kind, content
    raise GreycardError("is truncated: the PNG data stop before the end of the image")


def _inflated(content: bytes) -> bytes:
    return zlib.decompressobj().decompress(content, _LARGEST_TEXT)


def _text(kind: bytes, content: bytes) -> bytes:
    rest = content.partition(b"\0")[2]
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return _inflated(text) if rest[:1] == b"\1" else text
    return rest if kind == b"tEXt" else _inflated(rest[1:])


def _key(chunk: Chunk) -> bytes:
    return chunk[1].partition(b"\0")[0] if chunk[0] in _TEXTS else b""


def _from_hex(text: bytes) -> bytes:
    """Read ImageMagick's form of a block: a line of name, a line of length, and hexadecimal digits."""
    found = re.match(rb"[^\n]*\n\s*(\d{1,9})\s([\s0-9a-fA-F]*)", text.removeprefix(b"\n"))
    digits = b"".join(found[2].split())[: 2 * int(found[1])] if found else b""  # Some writers leave stray bytes.
    return bytes.fromhex(digits[: len(digits) // 2 * 2].decode())


def declared_space(gamma: float | None, chromaticities: tuple[float, ...] | None) -> Space:
    """Return the space of a gAMA and a cHRM chunk. Writers put a gamma of 1/2.2 for sRGB's curve."""
    curve = SRGB_CURVE if not gamma or abs(gamma - 1 / 2.2) < 1e-3 else PowerCurve(1 / gamma)
    primaries = (
        (*chromaticities[2:], *chromaticities[:2]) if chromaticities and any(chromaticities) else h273.SRGB_PRIMARIES
    )
    return icc.space_from_primaries("gAMA and cHRM", primaries, LINEAR if gamma == 1 else curve)


def _space(found: dict[bytes, bytes]) -> Space:
    if len(found.get(b"cICP", b"")) == 4:
        return h273.space_from_codes(*found[b"cICP"][:2])
    if b"sRGB" in found or b"iCCP" in found:
        return SRGB
    chromaticities = tuple(number / 1e5 for number in struct.unpack(">8I", found.get(b"cHRM", bytes(32))))
    return declared_space(int.from_bytes(found.get(b"gAMA", b"")) / 1e5, chromaticities)


def _metadata(chunks: list[Chunk]) -> Metadata:
    found = dict(chunks)
    texts = {_key(chunk): _text(*chunk) for chunk in chunks if _key(chunk) in _METADATA_KEYS}
    across, down, unit = struct.unpack(">IIB", found.get(b"pHYs", bytes(9)))
    metadata = Metadata(
        exif=bare_exif(found.get(b"eXIf") or _from_hex(texts.get(_EXIF_KEYS[0]) or texts.get(_EXIF_KEYS[1], b""))),
        xmp=texts.get(_XMP_KEY) or _from_hex(texts.get(_OLD_XMP_KEY, b"")),
        icc=_text(b"iCCP", found[b"iCCP"]) if b"iCCP" in found else b"",
        dpi=(across / _INCHES_A_METRE, down / _INCHES_A_METRE) if unit else None,
    )
    iptc = _from_hex(texts.get(_IPTC_KEY, b""))
    return replace(metadata, photoshop=iptc) if iptc.startswith(b"8BIM") else metadata.with_iptc(iptc)


def _is_copied(chunk: Chunk) -> bool:
    """The case of a chunk's last letter says whether it still holds once the pixels change."""
    kind = chunk[0]
    holds = kind in _STILL_TRUE or (kind[:1].islower() and kind[3:].islower())
    return holds and kind not in _REWRITTEN and _key(chunk) not in _METADATA_KEYS


def read(path: Path, request: Request) -> StoredImage:
    with path.open("rb") as file:
        width, height = struct.unpack(">II", file.read(24)[16:])
        request.check_size(height, width)
        chunks = list(_chunks(file, skipped=(b"IDAT", b"fdAT")))  # The decoder tests their checksums.
        found, metadata = dict(chunks), _metadata(chunks)
        controls: list[bytes | None] | None = None
        frames: list[bytes] = []
        if b"acTL" in found and not request.long_side:
            request.check_size(math.ceil(sum(map(math.prod, frame_sizes(chunks))) / max(width, 1)), width)
            controls, frames = further_frames(list(_chunks(file)))
    with request.decoding(height, width), vips.opened(path, "png", unlimited=True) as image:
        pixels = vips.pixels_of(image)
    space, copied = _space(found), tuple(chunk for chunk in chunks if _is_copied(chunk) or chunk[0] == b"acTL")
    unsafe = (kind for kind in found if kind not in _KNOWN and not kind[3:].islower())
    lost = [
        _LOST.get(kind, f"the PNG chunk {kind.decode('latin-1')}, which describes the old pixels") for kind in unsafe
    ]
    return StoredImage(
        pixels,
        "png",
        space,
        metadata,
        untagged=found.keys().isdisjoint([b"sRGB", b"cICP", b"cHRM"]) and found.get(b"gAMA", _LINEAR) == _LINEAR,
        orientation=exif.orientation(metadata.tags),
        hdr=h273.HDR_CURVES.get(int.from_bytes(found.get(b"cICP", b"")[1:2])),
        trailer=found[b"IEND"],
        frames=tuple(StoredImage(vips.decoded(frame, "png"), "png", space) for frame in frames),
        native=_Native(copied, controls),
        native_names=("the further frames of the animation",) * bool(frames) + ("PNG text",) * any(map(_key, copied)),
        left_out=tuple(lost),
    )


def _metadata_chunks(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(min(round(dpi * _INCHES_A_METRE), 2**31 - 1) for dpi in metadata.dpi), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP_KEY + bytes(5) + metadata.xmp
    if metadata.photoshop:
        digits = metadata.photoshop.hex("\n", -36)
        yield (
            b"zTXt",
            _IPTC_KEY + bytes(2) + zlib.compress(f"\niptc\n{len(metadata.photoshop):8}\n{digits}\n".encode()),
        )


def _coded(pixels: np.ndarray) -> bytes:
    with vips.wrapped(pixels) as image:
        return image.pngsave_buffer(compression=3, filter="up", keep="none")


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    coded, native = _coded(stored.pixels), stored.native or _Native()
    with path.open("wb") as file:
        file.write(coded[:_HEADER_END])
        file.writelines(packed(*chunk) for chunk in (*_metadata_chunks(stored.metadata), *native.chunks))
        if native.controls:
            files = (io.BytesIO(each) for each in (coded, *(_coded(frame.pixels) for frame in stored.frames)))
            images = ([content for kind, content in _chunks(each) if kind == b"IDAT"] for each in files)
            file.writelines(packed(*chunk) for chunk in (*animated(native.controls, images), (b"IEND", b"")))
        else:
            file.write(memoryview(coded)[coded.index(b"IDAT", _HEADER_END) - 4 :])
    return []


FORMAT = Format("png", (".png",), SIGNATURE, read, write)
