"""TIFF. libvips codes the pixels, and the first directory is then written again with the metadata."""

import mmap
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from greycard.colorimetry.spaces import LINEAR_SRGB, SRGB
from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats.rendered import from_cmyk
from greycard.files.formats.stored import Format, Request, StoredImage
from greycard.files.metadata import exif
from greycard.files.metadata.carried import ICC_TAG, Metadata
from greycard.files.metadata.ifd import Directory, Tree

_KIND, _WIDTH, _HEIGHT, _BITS, _COMPRESSION, _MODEL, _CHANNELS = 254, 256, 257, 258, 259, 262, 277
_EXTRA_SAMPLES, _SUBSAMPLING, _LAYERS = 338, 530, 37724
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113)
_COMPRESSIONS = {1: "none", 5: "lzw", 32773: "packbits"}  # All others become Deflate.
_LOSSY, _LZMA = (6, 7), 34925
_UNREAD = {34712: "JPEG 2000", 34887: "LERC", 50000: "Zstandard", 50002: "JPEG XL", 52546: "JPEG XL"}
_RGB, _YCBCR, _LAB = 2, 6, (8, 9, 10)
_MOST_PAGES = 10_000


@dataclass(frozen=True)
class _Native:
    compression: str
    tags: Tree


def _count_pages(first: Directory) -> tuple[int, bool]:
    """Return how many leading pages are alike, and whether others follow that are no mere previews."""

    def form(page: Directory) -> list[bytes]:
        return [page.numbers(tag).tobytes() for tag in (_WIDTH, _HEIGHT, _BITS, _MODEL, _CHANNELS)]

    page, alike, seen = first.following(), 1, {first.start}
    while page.entries and page.start not in seen and len(seen) < _MOST_PAGES:
        if alike == len(seen) and form(page) == form(first) and page.content(ICC_TAG) in (b"", first.content(ICC_TAG)):
            alike += 1
        elif not page.integer(_KIND) & 1:
            return alike, True
        seen.add(page.start)
        page = page.following()
    return alike, False


def _pixels(path: Path, tags: Directory, pages: int) -> tuple[np.ndarray, str]:
    """Return the pages, one under another, and the colour model that they were stored in."""
    compression = tags.integer(_COMPRESSION, 1)
    if compression in _UNREAD:
        raise GreycardError(f"has {_UNREAD[compression]} compression, which greycard does not read")
    if tags.integer(_MODEL) in _LAB:
        raise GreycardError("holds Lab colours, which greycard does not read; save it as RGB")
    if compression == _LZMA or tags.integer(_BITS) == 64:  # libvips reads neither.
        import tifffile

        with tifffile.TiffFile(path) as file:
            planes = [np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1) for page in file.pages[:pages]]
        pixels = np.concatenate([plane.reshape(*plane.shape[:2], -1) for plane in planes])
        if tags.integer(_MODEL) not in (1, _RGB) or pixels.dtype not in (np.uint8, np.uint16, np.float32, np.float64):
            raise GreycardError("is a kind of TIFF that greycard does not read; save it as RGB with Deflate")
        return pixels, "rgb"
    with vips.opened(path, "tiff", n=pages, unlimited=True) as image:
        pixels = vips.pixels_of(image)
        if pixels.dtype.name not in _TYPES:
            raise GreycardError(f"has samples of type {pixels.dtype}; greycard reads 8 bits, 16 bits and floats")
        # libvips turns YCbCr into RGB only where it is subsampled or JPEG.
        if (
            tags.integer(_MODEL) == _YCBCR
            and compression not in _LOSSY
            and tags.numbers(_SUBSAMPLING).tolist() == [1, 1]
        ):
            pixels = (
                np.rint((pixels - [0, 128, 128]) @ [[1, 1, 1], [0, -0.3441, 1.772], [1.402, -0.7141, 0]])
                .clip(0, 255)
                .astype(np.uint8)
            )
        return pixels, image.interpretation


def read(path: Path, request: Request) -> StoredImage:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        tags = Directory.first(data)
        if tags.cut_short or tags.following().cut_short:
            raise GreycardError("is truncated: the TIFF's tags run past the end of the file")
        pages, others = (1, False) if request.long_side else _count_pages(tags)
        request.check_size(tags.integer(_HEIGHT) * pages, tags.integer(_WIDTH))
        metadata, compression = Metadata.from_tiff(tags), tags.integer(_COMPRESSION, 1)
        kept = {tag: tags.field(tag) for tag in _GEOTIFF if tag in tags}
        is_rgb = tags.integer(_MODEL) == _RGB
        extra = tags.numbers(_EXTRA_SAMPLES)
        opaque = len(extra) > 0 and extra[0] == 0
        if opaque and tags.integer(_MODEL) == _RGB:  # libvips would call any extra channel alpha.
            kept[_EXTRA_SAMPLES] = tags.field(_EXTRA_SAMPLES)
        lost = {"further pages of another size or kind": others, "Photoshop's layers": _LAYERS in tags}
        pixels, model = _pixels(path, tags, pages)
    stored = StoredImage(
        pixels,
        "tiff",
        LINEAR_SRGB if pixels.dtype.kind == "f" else SRGB,
        metadata,
        untagged=is_rgb,
        opaque=opaque,
        orientation=exif.orientation(metadata.tags),
        lossless=compression not in _LOSSY,
        native=_Native(_COMPRESSIONS.get(compression, "deflate"), kept),
        native_names=("further pages",) * (pages > 1) + ("GeoTIFF tags",) * any(tag in kept for tag in _GEOTIFF),
        left_out=tuple(name for name, present in lost.items() if present),
    )
    if model == "cmyk":
        stored = from_cmyk(stored)
    first, *rest = np.split(stored.pixels, pages)
    return replace(stored, pixels=first, frames=tuple(StoredImage(page, "tiff") for page in rest))


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    import pyvips

    native: _Native = stored.native or _Native("deflate", {})
    pixels = np.concatenate([page.pixels for page in (stored, *stored.frames)]) if stored.frames else stored.pixels
    with vips.wrapped(pixels, icc=stored.metadata.icc) as image, path.open("w+b") as file:
        image.tiffsave_target(
            pyvips.Target.new_to_descriptor(file.fileno()),
            compression=native.compression,
            predictor="horizontal" if pixels.dtype.kind == "u" else "none",
            level=1,
            page_height=len(stored.pixels),
            bigtiff=pixels.nbytes > 2**31,
            keep="icc",
        )
    _add_metadata(path, stored.metadata, native.tags)
    return []


def _add_metadata(path: Path, metadata: Metadata, more: Tree) -> None:
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            tags = Directory.first(data)
            tree, following = exif.fields(tags), tags.following().start
            start = len(data) + len(data) % 2
        tree |= {**metadata.as_tiff(), **more}
        file.seek(start)
        file.write(exif.placed(tree, metadata.tags, tags.layout, start, following))
        file.seek(tags.layout.offset.size)
        file.write(tags.layout.offset.pack(start))


_TYPES = ("uint8", "uint16", "float64", "float32")
FORMAT = Format("tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", read, write, _TYPES, range(1, 65))
