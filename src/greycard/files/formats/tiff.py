"""TIFF. libvips codes each page, whose directory is then written again with the tags of the original."""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats import tiff_samples as layout
from greycard.files.formats.stored import CREDENTIALS, Format, Request, StoredImage
from greycard.files.formats.tiff_pages import EXTRA_SAMPLES, MASK_MODEL, MOST_CHANNELS, NO_DATA, read_page, unread
from greycard.files.metadata import exif
from greycard.files.metadata.ifd import LONG, LONG8, SHORT, Directory, Field, Layout, Tree

_KIND, _SUB_PAGES, _LAYERS, _SIGNED = 254, 330, 37724, 52545
_REDUCED, _MASK = 1, 4  # Flags of a page's kind.
_KINDS = dict.fromkeys((_REDUCED, _REDUCED | _MASK), "its smaller copies of the image") | {
    _MASK: "its transparency mask"
}
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 42112, NO_DATA)
# Tags that say how the old pixels were stored, that point into the old file, or that `Metadata` holds.
_NOT_COPIED = {*range(255, 267), 273, *range(277, 285), *range(288, 294), 296, 317, *range(320, 348), 400}
_NOT_COPIED |= {*range(512, 533), 700, *range(32995, 32999), 33723, 34377, 34412, 34675, _LAYERS, _SIGNED}
_NOT_COPIED |= {exif.EXIF, exif.GPS, exif.INTEROP}
_DIRECTORY_TYPES = (13, 18)
_COMPRESSIONS = {1: "none", 5: "lzw", 32773: "packbits"}  # All others become Deflate.
_MOST_PAGES = 10_000


@dataclass(frozen=True)
class _Native:
    """`integers` is the type that the floats in `pixels` were stored in, if any; a `bitmap` had one bit a pixel."""

    compression: str = "deflate"
    tags: Tree = field(default_factory=dict)
    integers: np.dtype | None = None
    bitmap: bool = False


def _pages(first: Directory) -> Iterator[Directory]:
    page, seen = first, set[int]()
    while page.entries and page.start not in seen:
        if len(seen) == _MOST_PAGES:
            raise GreycardError(f"has more than the {_MOST_PAGES} pages that greycard reads")
        seen.add(page.start)
        yield page
        page = page.following()


def read(path: Path, request: Request) -> StoredImage:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        first = Directory.first(data)
        if first.cut_short or first.following().cut_short:
            raise GreycardError("is truncated: the TIFF's tags run past the end of the file")
        if reason := unread(first):
            raise GreycardError(f"is a TIFF with {reason}, which greycard does not read")
        later = [] if request.long_side else list(_pages(first))[1:]
        reasons = [unread(page) for page in later]
        kept = {0: first} | {index + 1: page for index, page in enumerate(later) if not reasons[index]}
        width = first.integer(layout.WIDTH)
        area = sum(page.integer(layout.HEIGHT) * page.integer(layout.WIDTH) for page in kept.values())
        with request.decoding(area // max(width, 1), width):
            stored, *frames = (_with_tags(read_page(path, page, index), page) for index, page in kept.items())
        kinds = [_KINDS.get(page.integer(_KIND) & (_REDUCED | _MASK), "further pages") for page in kept.values()]
    lost = [f"further pages with {reason}" for reason in reasons if reason]
    lost += [name for page in (stored, *frames) for name in page.left_out]
    names = (*dict.fromkeys(kinds[1:]), *stored.native_names)
    return replace(stored, frames=tuple(frames), native_names=names, left_out=tuple(dict.fromkeys(lost)))


def _with_tags(stored: StoredImage, page: Directory) -> StoredImage:
    skipped = {tag for tag, entry in page.entries.items() if entry.kind in _DIRECTORY_TYPES}
    tags = exif.fields(page, skip=_NOT_COPIED | skipped | {NO_DATA if stored.no_data is None else 0})
    own = tags.keys() - exif.description(page).keys() - {_KIND, 297, *_GEOTIFF}
    names = {"GeoTIFF tags": not tags.keys().isdisjoint(_GEOTIFF), "private TIFF tags": own}
    extra = stored.pixels.shape[2] - (1 if stored.monochrome else 3)
    if 0 < extra <= len(kinds := page.numbers(EXTRA_SAMPLES)):  # libvips would call any further channel alpha.
        tags[EXTRA_SAMPLES] = Field.of(SHORT, [2 * bool(kind) for kind in kinds[-extra:]])
    if page.integer(layout.MODEL) == MASK_MODEL:
        tags[layout.MODEL] = Field.of(SHORT, [MASK_MODEL])
    dtype, compression = layout.sample_type(page), _COMPRESSIONS.get(page.integer(layout.COMPRESSION, 1), "deflate")
    bitmap = page.integer(layout.BITS, 1) == stored.pixels.shape[2] == 1
    as_floats = dtype.kind != "f" and stored.pixels.dtype == np.float64
    lost = {
        "Photoshop's layers": _LAYERS in page,
        "its smaller copies of the image": _SUB_PAGES in page,
        "its no-data value": NO_DATA in page and NO_DATA not in tags,
        CREDENTIALS: _SIGNED in page,
    }
    return replace(
        stored,
        native=_Native(compression, tags, dtype if as_floats else None, bitmap),
        native_names=tuple(name for name, present in names.items() if present),
        left_out=tuple(name for name, present in lost.items() if present),
    )


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    pages = (stored, *stored.frames)
    big = sum(page.pixels.nbytes for page in pages) > 2**31
    with path.open("w+b") as file:
        trees = [_add_pixels(file, page, big) for page in pages]
        following, form = 0, trees[0][1]
        for page, (tree, _) in zip(pages[::-1], trees[::-1], strict=True):  # Each points to the next.
            start = file.seek(0, os.SEEK_END)
            start += file.write(bytes(start % 2))
            tags = {**tree, **page.metadata.without_thumbnails().as_tiff()}
            file.write(exif.placed(tags, page.metadata.tags, form, start, following))
            following = start
        file.seek(form.offset.size)
        file.write(form.offset.pack(following))
    return []


def _add_pixels(file: BinaryIO, page: StoredImage, big: bool) -> tuple[Tree, Layout]:
    """Append a page as a whole TIFF of its own, and return its tags as they are to read from the file's start."""
    from pyvips import Target

    native: _Native = page.native or _Native()
    pixels, tags = page.pixels, dict(native.tags)
    if native.integers and pixels.dtype == np.float64:
        limits = np.iinfo(native.integers)
        whole = np.rint(pixels * limits.max).clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(native.integers)
        pixels = whole.view({1: "u1", 2: "u2", 4: "f4", 8: "f8"}[whole.itemsize])  # Types that libvips leaves alone.
        tags[layout.SAMPLE_FORMAT] = Field.of(SHORT, [1 + (whole.dtype.kind == "i")] * pixels.shape[2])
    options = {"compression": native.compression, "level": 1, "bigtiff": big, "keep": "icc"}
    options["predictor"] = "horizontal" if pixels.dtype.kind == "u" else "none"
    if native.bitmap:
        options |= {"bitdepth": 1, "miniswhite": False, "predictor": "none"}
    start = file.seek(0, os.SEEK_END)
    with vips.wrapped(pixels, icc=page.metadata.icc) as image:
        if start:
            file.write(image.tiffsave_buffer(**options))
            file.flush()
        else:  # Without a copy in memory.
            image.tiffsave_target(Target.new_to_descriptor(file.fileno()), **options)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        written = Directory.first(data[start:] if start else data)
        strips = Field.of(LONG8 if big else LONG, written.field(layout.STRIPS[0]).values.astype(np.uint64) + start)
        return {**exif.fields(written), layout.STRIPS[0]: strips, **tags}, written.layout


_TYPES, _CHANNELS = ("uint8", "uint16", "float64", "float32"), range(1, MOST_CHANNELS + 1)
FORMAT = Format("tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", read, write, _TYPES, _CHANNELS)
