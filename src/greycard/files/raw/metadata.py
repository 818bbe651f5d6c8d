"""The EXIF, XMP and IPTC of a raw file, wherever its maker put them."""

import re
from dataclasses import replace
from typing import Any

from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.ifd import ASCII, RATIONAL, Buffer, Directory, Field, Tree

_SEARCHED = 1 << 17
_EXPOSURE_TIME, _F_NUMBER, _ISO, _FOCAL_LENGTH, _MOSAIC = 33434, 33437, 34855, 37386, 41730
_CRW_NAMES = re.compile(rb"(Canon)\0(Canon [ -~]+)\0")


def read_metadata(data: Buffer, shot: Any) -> Metadata:
    """Return the metadata for a developed copy in sRGB. `shot` is LibRaw's summary, for files with no EXIF."""
    tags = Directory.first(data if data[6:10] != b"HEAP" else b"")
    metadata, tree = Metadata.from_tiff(tags), exif.description(tags)
    if canon := canon_box(data, b"CMT1"):  # CR3 keeps each directory in a box of its own.
        details, place = (exif.fields(Directory.first(canon_box(data, name))) for name in (b"CMT2", b"CMT4"))
        details.pop(exif.INTEROP, None)
        tree = exif.description(Directory.first(canon)) | {exif.EXIF: details} | ({exif.GPS: place} if place else {})
    elif (not tree or data[:4] == b"IIU\0") and (start := data.find(b"Exif\0\0", 0, _SEARCHED)) >= 0:
        tags = Directory.first(data[start + 6 : start + 65536])  # Fujifilm and Panasonic: in the preview.
        tree = exif.description(tags)
    tree = tree or _summary(data, shot)
    kept = {tag: field for tag, field in tree.items() if tag not in (exif.WHITE_POINT, exif.PRIMARIES)}
    upright = kept | {exif.ORIENTATION: exif.short(1)}
    srgb = exif.with_details(upright, {exif.COLOUR_SPACE: exif.short(1), exif.INTEROP: None, _MOSAIC: None})
    return replace(metadata, exif=exif.block_of(srgb, tags), xmp=_without_settings(metadata.xmp), icc=b"")


def canon_box(data: Buffer, name: bytes) -> bytes:
    """Return the content of a CR3's box of this name, or nothing."""
    start = data.find(name, 0, _SEARCHED) if data[4:8] == b"ftyp" else -1
    return bytes(data[start + 4 : start - 4 + int.from_bytes(data[start - 4 : start])]) if start > 4 else b""


def _without_settings(xmp: bytes) -> bytes:
    """Mark Camera Raw's settings as applied, or an editor would apply them to the developed copy."""
    if b"crs:AlreadyApplied" in xmp:
        return re.sub(rb'(crs:AlreadyApplied(?:="|>))False', rb"\1True", xmp)
    return xmp.replace(b"xmlns:crs=", b'crs:AlreadyApplied="True" xmlns:crs=', 1)


def _summary(data: Buffer, shot: Any) -> dict[int, Field | Tree]:
    def text(value: bytes) -> Field:
        return Field.of(ASCII, value + b"\0")

    measures = {_EXPOSURE_TIME: shot.shutter_speed, _F_NUMBER: shot.aperture, _FOCAL_LENGTH: shot.focal_length}
    details = {tag: Field.of(RATIONAL, [round(v * 1e6), 10**6]) for tag, v in measures.items() if 0 < v < 4000}
    if 0 < shot.iso_speed < 65536:
        details[_ISO] = exif.short(round(shot.iso_speed))
    if shot.timestamp and shot.timestamp.year > 1980:
        details[exif.CAPTURED] = text(shot.timestamp.strftime("%Y:%m:%d %H:%M:%S").encode())
    names = _CRW_NAMES.search(data[-_SEARCHED:])
    return {exif.EXIF: details} | ({exif.MAKE: text(names[1]), exif.MODEL: text(names[2])} if names else {})
