"""What HEIC and AVIF share. Their libraries code one bare image at a time, and the container is handled here.

A copy is the original's container with new images in the place of the old ones, so gain maps, depth maps,
mattes and whatever else it holds stay as they are.
"""

import re
import struct
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greycard.errors import GreycardError
from greycard.files.formats.heif_boxes import Box, Container, Item, parse, serialise
from greycard.files.formats.stored import CREDENTIALS, GainMap, Request, StoredImage, upright
from greycard.files.metadata import h273
from greycard.files.metadata.carried import Metadata, bare_exif

_DERIVED = (b"grid", b"iden", b"iovl")
_UNREAD = {b"unci": "uncompressed", b"jpeg": "JPEG", b"j2k1": "JPEG 2000", b"avc1": "H.264", b"vvc1": "VVC"}
_TURNS = (b"irot", b"imir")
_OF_THE_CODING = (b"hvcC", b"av1C", b"ispe", b"pixi", b"clap", b"colr", b"lsel", b"a1op", b"a1lx", *_TURNS)
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")
_APPLE_GAIN_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
_AUXILIARY_NAMES = {rb"gainmap": "the gain map", rb"depth|auxid:2": "the depth map", rb"matte": "the portrait mattes"}
_XMP_TYPE, _CREDENTIALS_BOX = b"application/rdf+xml\0", bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
_AS_RGB, _BT601_FULL_RANGE = b"\0\0", b"\0\6\x80"  # H.273's matrices, as a `colr` box holds them.


class Coding(NamedTuple):
    """How an image is coded. `chroma` is 400 for grey, or 420, 422 or 444."""

    bits: int
    chroma: int


class Codec(NamedTuple):
    """A library's way in and out of a file of one image.

    `encode` takes pixels that fill their type, their coding, and a quality or else None to lose nothing.
    """

    format: str
    kind: bytes
    default_quality: int
    decode: Callable[[bytes], np.ndarray]
    encode: Callable[[np.ndarray, Coding, int | None], bytes]


class _Native(NamedTuple):
    container: Container
    images: list[int]


def _family(container: Container, number: int) -> dict[int, Item]:
    """Return an image, and then its tiles or other inputs and their alpha."""
    family, waiting = {}, [number]
    for each in waiting:
        if each not in family and each in container.items:
            family[each] = container.items[each]
            waiting += [*family[each].references.get(b"dimg", ()), *_auxiliaries(container, each, _ALPHA)]
    return family


def _auxiliaries(container: Container, number: int, kinds: tuple[bytes, ...] = (b"",)) -> list[int]:
    return [n for n in container.referring(b"auxl", number) if container.items[n].find(b"auxC")[4:].startswith(kinds)]


def _inherited(container: Container, number: int, kind: bytes, prefix: bytes | tuple[bytes, ...] = b"") -> bytes:
    """Return a property of an image, or else of its first tile."""
    item = container.items[number]
    tile = container.items.get(next(iter(item.references.get(b"dimg", ())), number), item)
    return item.find(kind, prefix) or tile.find(kind, prefix)


def _profile(container: Container, number: int) -> bytes:
    return _inherited(container, number, b"colr", (b"prof", b"rICC"))[4:]


def _coding(container: Container, number: int) -> Coding:
    if len(hevc := _inherited(container, number, b"hvcC")) > 17:
        return Coding(8 + (hevc[17] & 7), (400, 420, 422, 444)[hevc[16] & 3])
    flags = int.from_bytes(_inherited(container, number, b"av1C")[2:3])
    return Coding(12 if flags & 0x20 else 10 if flags & 0x40 else 8, 400 if flags & 0x10 else 420 if flags & 4 else 444)


def _turns(item: Item) -> list[Box]:
    """Return the turns and mirrorings that come last, after any crop."""
    steps = [box for box in item.properties if box.kind in (*_TURNS, b"clap")]
    return steps[max((place + 1 for place, box in enumerate(steps) if box.kind == b"clap"), default=0) :]


def _orientation(item: Item) -> int:
    """Return the EXIF orientation that does as `_turns` do."""
    turned = probe = np.arange(6).reshape(2, 3)
    for kind, content in _turns(item):
        amount = int.from_bytes(content[:1])
        turned = np.rot90(turned, amount & 3) if kind == b"irot" else np.flip(turned, amount & 1)
    return next(each for each in range(1, 9) if np.array_equal(upright(probe, each), turned))


def _pixels(container: Container, number: int, codec: Codec, request: Request) -> np.ndarray:
    """Decode one image, not yet turned."""
    family = deepcopy(_family(container, number))
    for kind in {item.kind for item in family.values()} - {codec.kind, *_DERIVED}:
        name = _UNREAD.get(kind, repr(kind.decode("latin-1")))
        raise GreycardError(f"is a kind of HEIF with {name} images, which greycard does not read")
    for item in (family[each] for each in (number, *_auxiliaries(container, number, _ALPHA))):
        item.hidden = False
        for box in _turns(item):
            del item.properties[box]
    width, height = struct.unpack(">4xII", family[number].find(b"ispe"))
    with request.decoding(height, width):
        pixels = np.atleast_3d(codec.decode(serialise(Container(container.brands, number, family))))
    grey = _coding(container, number).chroma == 400 and pixels.shape[2] > 2
    return pixels[..., [0, 3][: pixels.shape[2] - 2]] if grey else pixels


def _described(container: Container, number: int, kind: bytes) -> Item | None:
    """Return an image's EXIF or XMP item."""
    items = (container.items[each] for each in container.referring(b"cdsc", number))
    return next(
        (i for i in items if i.kind == kind and (kind == b"Exif" or i.label.rstrip(b"\0").endswith(_XMP_TYPE[:-1]))),
        None,
    )


def _xmp(container: Container, number: int) -> bytes:
    return item.data if (item := _described(container, number, b"mime")) else b""


def _image(container: Container, number: int, codec: Codec, request: Request) -> StoredImage:
    colour, coding = _inherited(container, number, b"colr", b"nclx"), _coding(container, number)
    primaries, transfer = struct.unpack_from(">HH", colour, 4) if colour else (h273.UNSPECIFIED,) * 2
    exif = item.data if (item := _described(container, number, b"Exif")) else b""
    return StoredImage(
        _pixels(container, number, codec, request),
        codec.format,
        h273.space_from_codes(primaries, transfer),
        Metadata(
            bare_exif(exif[4 + int.from_bytes(exif[:4]) :]), _xmp(container, number), icc=_profile(container, number)
        ),
        orientation=_orientation(container.items[number]),
        hdr=h273.HDR_CURVES.get(transfer),
        # A lossless HEIC need not say so, but no camera keeps all its chroma.
        lossless=colour[8:10] == _AS_RGB or (codec.kind == b"hvc1" and coding.chroma == 444),
        bits=coding.bits if coding.bits > 8 else None,
    )


def read(path: Path, request: Request, codec: Codec) -> StoredImage:
    container = parse(path.read_bytes())
    items = container.items
    # Some writers call a thumbnail the main image.
    wholes = (each for each in items[container.primary].references.get(b"thmb", ()) if each in items)
    main = container.primary = next(wholes, container.primary)
    if items[main].kind == b"tmap":  # An HDR rendition, whose first input is the ordinary image.
        main = next((each for each in items[main].references.get(b"dimg", ()) if each in items), main)
    stored = _image(container, main, codec, request)
    if request.long_side:
        return stored
    inputs = {main, *(each for item in items.values() for each in item.references.get(b"dimg", ()))}
    further = [
        number
        for number, item in items.items()
        if item.kind in (codec.kind, b"grid")
        and not (item.hidden or number in inputs or item.references.keys() & {b"auxl", b"thmb"})
    ]
    request.check_size(len(stored.pixels) * (1 + len(further)), stored.pixels.shape[1])
    gain_map, names = _gain_map(container, main, codec, request), ["further images"] * bool(further)
    for kind in (items[each].find(b"auxC")[4:] for each in _auxiliaries(container, main)):
        if not (kind.startswith(_ALPHA) or (gain_map and b"gainmap" in kind)):
            names.append(
                next((name for mark, name in _AUXILIARY_NAMES.items() if re.search(mark, kind)), "auxiliary images")
            )
    known = _described(container, main, b"Exif"), _described(container, main, b"mime")
    if any(items[each] not in known for each in container.referring(b"cdsc", main)):
        names.append("the maker's own metadata")
    unsigned = [box for box in container.beside_meta if not box.content.startswith(_CREDENTIALS_BOX)]
    layers = [
        items[each] for each in items[main].references.get(b"dimg", ()) if each in items and items[main].kind != b"grid"
    ]
    lost = {
        "the further frames of the animation": container.has_tracks,
        "the images that it is composed of": not all(layer.hidden for layer in layers),
        CREDENTIALS: unsigned != container.beside_meta,
    }
    return replace(
        stored,
        frames=tuple(_image(container, number, codec, request) for number in further),
        gain_map=gain_map,
        trailer=container.trailer,
        native=_Native(replace(container, beside_meta=unsigned), [main, *further]),
        native_names=tuple(dict.fromkeys(names)),
        left_out=tuple(name for name, present in lost.items() if present),
    )


def _gain_map(container: Container, main: int, codec: Codec, request: Request) -> GainMap | None:
    """Find Apple's gain map or that of ISO 21496-1; newer iPhones make one image serve as both."""
    items, apple = container.items, _auxiliaries(container, main, (_APPLE_GAIN_MAP,))
    iso = next((each for each in container.referring(b"dimg", main) if items[each].kind == b"tmap"), None)
    inputs = [] if iso is None else items[iso].references[b"dimg"][1:]
    number = next((each for each in (*inputs, *apple) if each in items), None)
    if number is None:
        return None
    xmp = _xmp(container, number)
    if number in apple and b"AuxiliaryImageType" not in xmp:  # Outside HEIF, only the XMP can say what it is.
        space = b"" if b"xmlns:apdi" in xmp else b' xmlns:apdi="http://ns.apple.com/pixeldatainfo/1.0/"'
        xmp = xmp.replace(
            b"<rdf:Description", b'<rdf:Description%b apdi:AuxiliaryImageType="%b"' % (space, _APPLE_GAIN_MAP), 1
        )
    return GainMap(
        partial(_pixels, container, number, codec, request),
        _orientation(items[main]),
        Metadata(xmp=xmp, icc=b"" if iso is None else _profile(container, iso)),
        iso=b"" if iso is None else items[iso].data[1:],  # After a version that only HEIF has.
    )


def write(stored: StoredImage, path: Path, quality: int | None, codec: Codec) -> list[str]:
    container, numbers = deepcopy(stored.native) or _Native(Container(b"", 1, {1: Item(codec.kind)}), [1])
    for number, image in zip(numbers, (stored, *stored.frames), strict=True):
        if not image.monochrome:
            _replace_image(container, number, image, quality, codec)
        metadata = image.metadata.without_thumbnails()
        exif = b"\0\0\0\6Exif\0\0" + metadata.exif if metadata.exif else b""
        for kind, label, data in ((b"Exif", b"\0", exif), (b"mime", b"\0" + _XMP_TYPE, metadata.xmp)):
            if item := _described(container, number, kind):
                item.data = data or item.data
            elif data:
                container.add(Item(kind, data, label, hidden=True, references={b"cdsc": [number]}))
    path.write_bytes(serialise(container))
    return ["precision beyond 12 bits"] if stored.pixels.itemsize > 1 and not stored.bits else []


def _encoded(image: StoredImage, chroma: int, quality: int | None, codec: Codec) -> Container:
    """Code an image. Its alpha is never compressed with loss."""
    pixels, bits = image.pixels, image.bits or (8 if image.pixels.itemsize == 1 else 12)
    if dropped := 8 * pixels.itemsize - bits:  # The libraries would truncate.
        pixels = (np.minimum(pixels, 65536 - (1 << dropped)) + (1 << dropped - 1)) >> dropped << dropped
    if image.lossless and quality is None:
        return parse(codec.encode(pixels, Coding(bits, 444), None))
    coded = parse(codec.encode(pixels, Coding(bits, chroma), quality or codec.default_quality))
    for number in _auxiliaries(coded, coded.primary, _ALPHA):
        exact = parse(codec.encode(pixels * np.array([0, 0, 0, 1], pixels.dtype), Coding(bits, 444), None))
        (alpha,) = _auxiliaries(exact, exact.primary, _ALPHA)
        coded.items[number] = replace(exact.items[alpha], references={b"auxl": [coded.primary]})
    return coded


def _tagged(coded: Container, codes: bytes, profile: bytes, turns: dict[Box, bool]) -> dict[int, Item]:
    """Return a newly coded image's items, with the colour tags and the turns of the original."""
    matrix = _inherited(coded, coded.primary, b"colr", b"nclx")[8:] or _BT601_FULL_RANGE
    codes = codes or struct.pack(">HH", *(h273.UNSPECIFIED,) * 2 if profile else (1, h273.SRGB_TRANSFER))
    colours = {Box(b"colr", tag): False for tag in (*[b"prof" + profile] * bool(profile), b"nclx" + codes + matrix)}
    family, alphas = _family(coded, coded.primary), _auxiliaries(coded, coded.primary, _ALPHA)
    for number, item in family.items():
        if number not in alphas:
            item.properties = colours | {box: must for box, must in item.properties.items() if box.kind != b"colr"}
        if number in (coded.primary, *alphas):
            item.properties |= turns
    return family


def _replace_image(container: Container, number: int, image: StoredImage, quality: int | None, codec: Codec) -> None:
    """Put `image` in the place of an item. Its thumbnails go, since they would keep the old colours."""
    items, old = container.items, container.items[number]
    coded = _encoded(image, _coding(container, number).chroma if container.brands else 420, quality, codec)
    codes = _inherited(container, number, b"colr", b"nclx")[4:8]
    new = _tagged(coded, codes, image.metadata.icc, dict.fromkeys(_turns(old), True))
    roots = (number, *container.referring(b"thmb", number))
    gone = {each for root in roots for each in _family(container, root)} - {number}
    gone |= {each for each, item in items.items() if gone.issuperset(item.references.get(b"cdsc") or [number])}
    numbers = {each: number if each == coded.primary else container.add(item) for each, item in new.items()}
    for item in new.values():
        item.references = {kind: [numbers[each] for each in targets] for kind, targets in item.references.items()}
    main = items[number] = replace(new[coded.primary], label=old.label, hidden=old.hidden)
    main.properties = {
        box: must for box, must in old.properties.items() if box.kind not in _OF_THE_CODING
    } | main.properties
    main.references |= {kind: targets for kind, targets in old.references.items() if kind != b"dimg"}
    for each in gone:
        del items[each]
    if b"prem" in main.references:  # Its colours are times its alpha, which is a new item.
        main.references[b"prem"] = _auxiliaries(container, number, _ALPHA)
    container.brands = container.brands or coded.brands
