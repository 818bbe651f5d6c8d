"""A TIFF page as grey or RGB pixels. Its tags say how it is decoded, or why it cannot be."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from greycard.colorimetry.spaces import LINEAR_SRGB, SRGB
from greycard.errors import GreycardError
from greycard.files import vips
from greycard.files.formats import tiff_samples as layout
from greycard.files.formats.rendered import from_cmyk, from_lab
from greycard.files.formats.stored import StoredImage, strips
from greycard.files.formats.tiff_samples import BITS, CHANNELS, COMPRESSION, MODEL, PLANAR, TILE_WIDTH, YCBCR
from greycard.files.metadata import exif
from greycard.files.metadata.carried import Metadata
from greycard.files.metadata.ifd import Directory

EXTRA_SAMPLES, NO_DATA = 338, 42113
MASK_MODEL = 4
_COLOUR_MAP, _INK_SET, _LUMA_WEIGHTS, _REFERENCE_LEVELS, _DEPTH = 320, 332, 529, 532, 32997
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK, _LAB, _ICC_LAB, _LOG_LUV = 0, 1, 2, 3, 5, 8, 9, 32845
_COLOURS = {_WHITE_IS_ZERO: 1, _GREY: 1, MASK_MODEL: 1, _PALETTE: 1, _CMYK: 4, _LAB: 1, _ICC_LAB: 1}
_COLOURS |= dict.fromkeys((_RGB, YCBCR, _LOG_LUV), 3)
_UNREAD_MODELS = {10: "ITU Lab", 32803: "a colour filter mosaic", 32844: "LogL", 34892: "linear raw data"}

_OLD_JPEG, _JPEG, _THUNDERSCAN, _WEBP = 6, 7, 32809, 50001
_COMMON = (1, 5, 8, 32773, 32946)  # None, LZW, Deflate, PackBits, and Deflate's old number.
_OF_BYTES = (*_COMMON, 34925, 50000)  # LZMA and Zstandard.
_OF_PIXELS = (2, 3, 4, 32771, _JPEG, 34676, 34677, _WEBP)  # The fax codes and SGI's logarithmic ones, too.
_UNREAD_COMPRESSIONS = {9: "JBIG", 10: "JBIG", 32766: "NeXT", 32909: "PixarLog", 34661: "JBIG", 34887: "LERC"}
_UNREAD_COMPRESSIONS |= dict.fromkeys((33003, 33005, 34712), "JPEG 2000") | dict.fromkeys((50002, 52546), "JPEG XL")
_TURNING = (exif.ORIENTATION, 700, exif.EXIF, exif.GPS)  # Pillow would turn the pixels by these tags, or by XMP.
_USUAL_SAMPLES = (("u", 8), ("u", 16), ("f", 32))
MOST_CHANNELS = 64


def _model(page: Directory) -> int:
    return page.integer(MODEL, _RGB if page.integer(CHANNELS) > 2 else _GREY)


def unread(page: Directory) -> str | None:
    """Name what a sound page has that greycard does not read."""
    compression, model, channels = page.integer(COMPRESSION, 1), _model(page), page.integer(CHANNELS, 1)
    bits, kind, predictor = page.integer(BITS, 1), page.integer(layout.SAMPLE_FORMAT), page.integer(layout.PREDICTOR)
    planar, jpeg = page.integer(PLANAR) == 2, compression in (_OLD_JPEG, _JPEG)
    reasons = {
        f"{_UNREAD_COMPRESSIONS.get(compression, f'type {compression}')} compression": compression
        not in (*_OF_BYTES, *_OF_PIXELS, _OLD_JPEG, _THUNDERSCAN),
        f"colours stored as {_UNREAD_MODELS.get(model, f'type {model}')}": model not in _COLOURS,
        f"{bits}-bit JPEG compression": jpeg and bits != 8,
        "channels of different depths": len(set(page.numbers(BITS)[:channels])) > 1,
        "complex samples": kind > 4,
        f"{bits}-bit floats": kind == 3 and bits not in (16, 24, 32, 64),
        f"{bits}-bit samples": not 1 <= bits <= (16 if model == _PALETTE else 64),
        f"{channels} channels": not (1 if jpeg else _COLOURS.get(model, 1)) <= channels <= MOST_CHANNELS,
        "inks other than CMYK": model == _CMYK and page.integer(_INK_SET, 1) != 1,
        f"predictor {predictor}": predictor not in (0, 1, 2, *layout.FLOAT_PREDICTORS),
        "subsampled planes": planar and not jpeg and layout.subsampling(page) != (1, 1),
        "a volume of slices": page.integer(_DEPTH) > 1,
    }
    return next((reason for reason, found in reasons.items() if found), None)


def _no_data(page: Directory) -> float | None:
    try:
        return float(page.text(NO_DATA))
    except ValueError:
        return None


def read_page(path: Path, page: Directory, index: int) -> StoredImage:
    """Read a page that `unread` has nothing against. Other integers than uint8 and uint16 become floats."""
    compression, model, bits = page.integer(COMPRESSION, 1), _model(page), page.integer(BITS, 1)
    dtype, extra, no_data = layout.sample_type(page), page.numbers(EXTRA_SAMPLES), _no_data(page)
    listed, tiled_planes = layout.segments(page), page.integer(PLANAR) == 2 and TILE_WIDTH in page
    if not (listed and page.integer(layout.WIDTH) and page.integer(layout.HEIGHT)):
        raise GreycardError("is damaged: the TIFF does not say where its pixels are")
    if max(start + (size > 0) for start, size in listed) > len(page.data):
        raise GreycardError("is truncated: the TIFF's pixels lie past the end of the file")
    usual = page.integer(MODEL) in (_GREY, _RGB, _CMYK) and (dtype.kind, bits) in _USUAL_SAMPLES
    usual &= compression in _COMMON and page.integer(layout.PREDICTOR) <= 3 and all(size for _, size in listed)
    if compression in (_OLD_JPEG, _THUNDERSCAN) or (compression in _OF_PIXELS and tiled_planes):
        pixels = layout.by_pillow(bytes(page.data), exif.fields(page, skip=_TURNING), page.layout)
    elif compression in _OF_PIXELS or (usual and not tiled_planes):
        with vips.opened(path, "tiff", page=index, unlimited=True) as image:
            pixels = vips.pixels_of(image.colourspace("scrgb") if model == _LOG_LUV else image)
    else:
        pixels = _coloured(layout.samples(page, no_data or 0), page, model)
    if (
        no_data and dtype.kind != "f" and (model == _PALETTE or bits != 8 * dtype.itemsize)
    ):  # The value has no meaning any more.
        no_data = None
    elif no_data and dtype.kind != "f" and pixels.dtype.kind == "f":
        no_data /= np.iinfo(dtype).max
    metadata, alpha = Metadata.from_tiff(page), 4 if model == _CMYK else 3 if pixels.shape[2] > 2 else 1
    stored = StoredImage(
        pixels,
        "tiff",
        LINEAR_SRGB if dtype.kind == "f" or model == _LOG_LUV else SRGB,
        metadata,
        untagged=model in (_GREY, _RGB),
        opaque=0 < pixels.shape[2] - alpha <= len(extra) and bool(extra[alpha - pixels.shape[2]] == 0),
        orientation=exif.orientation(metadata.tags),
        lossless=compression not in (_OLD_JPEG, _JPEG, _WEBP),
        no_data=no_data,
    )
    if model in (_LAB, _ICC_LAB) and pixels.shape[2] > 2:
        return from_lab(stored)
    if model == _CMYK and pixels.dtype.kind == "f":
        stored = replace(stored, pixels=np.rint(np.nan_to_num(pixels).clip(0, 1) * 65535).astype(np.uint16), space=SRGB)
    return from_cmyk(stored) if model == _CMYK else stored


def _coloured(values: np.ndarray, page: Directory, model: int) -> np.ndarray:
    """Give bare samples their meaning, as libvips does for the usual ones: grey or RGB that fills its type."""
    bits, kind = page.integer(BITS, 1), values.dtype.kind
    if model in (_LAB, _ICC_LAB) and values.shape[2] > 2:
        return _lab(values, bits, model)
    pixels = _filled(values, bits)
    top = SRGB.levels(pixels.dtype)[1]
    if model == _PALETTE:
        table = page.numbers(_COLOUR_MAP).astype(np.uint16).reshape(3, -1).T
        if bits <= 8:  # Some old writers put 8-bit values in the table.
            table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return np.dstack([table.take(values[..., 0], axis=0, mode="clip"), pixels[..., 1:].astype(table.dtype)])
    if model == _WHITE_IS_ZERO:
        pixels[..., 0] = top - pixels[..., 0]
    colours = pixels.shape[2] - len(page.numbers(EXTRA_SAMPLES))
    for part in (pixels[rows] for rows in strips(pixels)):
        if model == YCBCR:
            rgb = _rgb_from_ycbcr(part[..., :3] * (255 / top), page) * top
        elif page.integer(EXTRA_SAMPLES) == 1 and colours > 0:  # The colours are times alpha.
            alpha = part[..., colours, None] / top
            rgb = np.divide(part[..., :colours], alpha, out=np.zeros(part[..., :colours].shape), where=alpha > 0)
        else:
            break
        part[..., : rgb.shape[2]] = rgb if kind == "f" else np.rint(rgb).clip(0, top) if top > 1 else rgb.clip(0, 1)
    return pixels


def _filled(values: np.ndarray, bits: int) -> np.ndarray:
    kind, size = values.dtype.kind, values.itemsize
    if kind == "f":
        return values.astype(np.result_type(values, np.float32), copy=False)
    if kind == "i" or size > 2:
        return values / (2.0 ** (bits - (kind == "i")) - 1)
    if bits == 8 * size:
        return values
    return np.rint(np.linspace(0, 256**size - 1, 2**bits)).astype(values.dtype)[values]


def _lab(values: np.ndarray, bits: int, model: int) -> np.ndarray:
    """Return L*, a* and b*, and then any further channels from 0 to 1."""
    if values.dtype.kind == "f":
        return values.astype(np.float32)
    lab = values.view(f"u{values.itemsize}") / np.float32(2**bits - 1)
    opposed = values[..., 1:3].view(f"u{values.itemsize}") * np.float32(math.ldexp(256, -bits))
    lab[..., 0] *= 100
    lab[..., 1:3] = (opposed + 128) % 256 - 128 if model == _LAB else opposed - 128
    return lab.astype(np.float32, copy=False)


def _rgb_from_ycbcr(codes: np.ndarray, page: Directory) -> np.ndarray:
    """Turn codes on a scale of 255 into RGB from 0 to 1, by section 21 of TIFF 6.0."""
    weights, levels = page.numbers(_LUMA_WEIGHTS), page.numbers(_REFERENCE_LEVELS)
    red, green, blue = weights if len(weights) == 3 and weights.all() else (0.299, 0.587, 0.114)
    stated = len(levels) == 6 and page.integer(BITS) == 8 and (levels[1::2] > levels[::2]).all()
    black, white = (levels if stated else np.array([0, 255, 128, 255, 128, 255])).reshape(3, 2).T
    luma, cb, cr = np.moveaxis((codes - black) / (white - black) * [1, 127 / 255, 127 / 255], -1, 0)
    r, b = luma + cr * (2 - 2 * red), luma + cb * (2 - 2 * blue)
    return np.dstack([r, (luma - red * r - blue * b) / green, b])
