"""The samples of a TIFF page in any layout and at any depth. Pillow's libtiff undoes what zlib cannot."""

import io
import math
import warnings
import zlib

import numpy as np

from greycard.errors import GreycardError
from greycard.files.metadata.ifd import LONG, Directory, Field, Layout, Tree, serialise

WIDTH, HEIGHT, BITS, COMPRESSION, MODEL, FILL_ORDER, CHANNELS, STRIP_ROWS = 256, 257, 258, 259, 262, 266, 277, 278
PLANAR, PREDICTOR, TILE_WIDTH, TILE_HEIGHT, SAMPLE_FORMAT, SUBSAMPLING = 284, 317, 322, 323, 339, 530
STRIPS, TILES = (273, 279), (324, 325)  # Offsets and sizes.
YCBCR = 6
_DEFLATE = (8, 32946)
FLOAT_PREDICTORS = {3: 1, 34894: 2, 34895: 4}  # With how many pixels lie between the bytes that each subtracts.
_REVERSED_BITS = bytes(int(f"{value:08b}"[::-1], 2) for value in range(256))


def segments(page: Directory) -> list[tuple[int, int]]:
    """Return the start and the size of each strip or tile."""
    starts, sizes = (page.numbers(tag).astype(np.int64).tolist() for tag in (TILES if TILES[0] in page else STRIPS))
    return list(zip(starts, sizes or [len(page.data) - start for start in starts], strict=False))


def by_pillow(data: bytes, tags: Tree, layout: Layout) -> np.ndarray:
    """Return the pixels that Pillow reads from a TIFF's `data` when `tags` are its only directory."""
    from PIL import Image, TiffImagePlugin

    size, start = layout.offset.size, len(data) + len(data) % 2
    file = (
        data[:size]
        + layout.offset.pack(start)
        + data[2 * size :].ljust(start - 2 * size)
        + serialise(tags, layout, start)
    )
    try:
        with warnings.catch_warnings(action="ignore"), TiffImagePlugin.TiffImageFile(io.BytesIO(file)) as image:
            return np.atleast_3d(np.array(image.convert("RGB") if image.mode in ("YCbCr", "P") else image))
    except Image.DecompressionBombError:
        raise GreycardError(
            "is a rare kind of TIFF with more in one strip than Pillow will read; save it in tiles"
        ) from None


def _decompressed(content: bytes, compression: int, rows: int, row_size: int) -> np.ndarray:
    """Return (rows, row_size) bytes. As a plain grey image, any strip is one that Pillow can read."""
    if compression in _DEFLATE:
        content = zlib.decompressobj().decompress(content, rows * row_size)
    if compression in (1, *_DEFLATE):
        return np.frombuffer(content, np.uint8, rows * row_size).reshape(rows, row_size)
    tags = {WIDTH: row_size, HEIGHT: rows, BITS: 8, COMPRESSION: compression, MODEL: 1}
    tags |= {STRIPS[0]: 8, STRIPS[1]: len(content)}
    fields = {tag: Field.of(LONG, [value]) for tag, value in tags.items()}
    return by_pillow(b"II*\0\0\0\0\0" + content, fields, Layout())[..., 0]


def sample_type(page: Directory) -> np.dtype:
    """Return the smallest type that holds a sample."""
    size = 1 << max((page.integer(BITS, 1) - 1).bit_length() - 3, 0)
    return np.dtype({2: "i", 3: "f"}.get(page.integer(SAMPLE_FORMAT), "u") + str(size))


def _values(raw: np.ndarray, page: Directory, width: int, channels: int) -> np.ndarray:
    """Turn (rows, bytes) into (rows, width, channels) samples."""
    bits, dtype, predictor, rows = page.integer(BITS, 1), sample_type(page), page.integer(PREDICTOR), len(raw)
    order, unsigned = page.layout.order, np.dtype(f"u{dtype.itemsize}")
    if distance := FLOAT_PREDICTORS.get(predictor):  # Each row holds its most significant bytes first.
        summed = raw.reshape(rows, -1, distance * channels).cumsum(axis=1, dtype=np.uint8)
        raw, order = summed.reshape(rows, bits // 8, -1).swapaxes(1, 2).copy().reshape(rows, -1), ">"
    if bits == 8 * dtype.itemsize:
        values = raw.view(order + unsigned.str[1:]).astype(unsigned)
    else:
        step = 1 if bits % 8 else 8  # Only whole bytes follow the file's byte order.
        digits = np.unpackbits(raw, axis=1, count=width * channels * bits) if bits % 8 else raw
        values = np.zeros(digits.size * step // bits, unsigned)
        for digit in digits.reshape(len(values), -1).T[:: -1 if step == 8 and order == "<" else 1]:
            values = values << step | digit
    values = values.reshape(rows, width, channels)
    values = values.cumsum(axis=1, dtype=unsigned) if predictor == 2 else values
    if bits == 24 and dtype.kind == "f":  # A sign, 7 bits of exponent and 16 of fraction.
        exponent = (values >> 16 & 127).astype(np.int32)
        magnitude = np.ldexp((exponent > 0) + (values & 65535) / 65536, np.maximum(exponent, 1) - 63)
        return np.where(values >> 23, -magnitude, magnitude)
    spare = 8 * dtype.itemsize - bits
    return (values << spare).view(dtype) >> spare if spare else values.view(dtype)


def _spread(units: np.ndarray, across: int, down: int) -> np.ndarray:
    """Turn (rows, columns, down * across + 2) blocks of luma with one chroma into pixels."""
    rows, columns, _ = units.shape
    luma = units[..., :-2].reshape(rows, columns, down, across).swapaxes(1, 2).reshape(rows * down, -1)
    return np.dstack([luma, units[..., -2:].repeat(down, axis=0).repeat(across, axis=1)])


def subsampling(page: Directory) -> tuple[int, int]:
    across, down = [*page.numbers(SUBSAMPLING).clip(1, 4), 2, 2][:2] if page.integer(MODEL) == YCBCR else (1, 1)
    return int(across), int(down)


def samples(page: Directory, absent: float = 0) -> np.ndarray:
    """Return (H, W, channels) samples of `sample_type`. Tiles that the file leaves out hold `absent`."""
    height, width, channels = page.integer(HEIGHT), page.integer(WIDTH), page.integer(CHANNELS, 1)
    tile_height = page.integer(TILE_HEIGHT) or min(page.integer(STRIP_ROWS) or height, height)
    tile_width, depth = page.integer(TILE_WIDTH) or width, 1 if page.integer(PLANAR) == 2 else channels
    across, down = subsampling(page)
    columns, unit = math.ceil(tile_width / across), depth + across * down - 1
    row_size = math.ceil(columns * unit * page.integer(BITS, 1) / 8)
    grid, listed = (channels // depth, math.ceil(height / tile_height), math.ceil(width / tile_width)), segments(page)
    if len(listed) < math.prod(grid):
        raise GreycardError("is damaged: the TIFF lists too few strips or tiles")
    result = np.empty((height, width, channels), sample_type(page))
    for (plane, row, column), (start, size) in zip(np.ndindex(grid), listed, strict=False):
        top, left = row * tile_height, column * tile_width
        place = result[top : top + tile_height, left : left + tile_width, plane * depth : (plane + 1) * depth]
        if size == 0:
            place[...] = np.array(absent).astype(result.dtype)
            continue
        content = bytes(page.data[start : start + size])
        content = content.translate(_REVERSED_BITS) if page.integer(FILL_ORDER) == 2 else content
        raw = _decompressed(content, page.integer(COMPRESSION, 1), math.ceil(len(place) / down), row_size)
        values = _values(raw, page, columns, unit)
        place[...] = (_spread(values, across, down) if across * down > 1 else values)[: len(place), : place.shape[1]]
    return result
