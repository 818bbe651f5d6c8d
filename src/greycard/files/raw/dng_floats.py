"""The samples of a floating-point DNG. LibRaw rounds them to 14 bits, which loses the shadows of an HDR merge."""

import zlib

import numpy as np

from greycard.files.metadata.ifd import Directory
from greycard.files.raw import dng

_BITS, _ROWS_PER_STRIP, _PREDICTOR, _TILE_WIDTH, _TILE_HEIGHT = 258, 278, 317, 322, 323
_DEFLATE = 8
_DISTANCES = {3: 1, 34894: 2, 34895: 4}  # In pixels, by predictor.


def read_floats(page: Directory) -> np.ndarray:
    """Return the (H, W, planes) float32 samples of a directory of sensor data. All are finite."""
    (height, width), planes, size = dng.size(page), page.integer(dng.PLANES, 1), page.integer(_BITS) // 8
    rows = page.integer(_TILE_HEIGHT) or min(page.integer(_ROWS_PER_STRIP) or height, height)
    columns = page.integer(_TILE_WIDTH) or width
    corners = [(top, left) for top in range(0, height, rows) for left in range(0, width, columns)]
    samples = np.empty((height, width, planes), np.float32)
    for (top, left), piece in zip(corners, dng.pieces(page), strict=True):
        place, content = samples[top : top + rows, left : left + columns], bytes(page.data[piece])
        needed = len(place) * columns * planes * size
        if page.integer(dng.COMPRESSION) == _DEFLATE:
            content = zlib.decompressobj().decompress(content, needed)
        octets = np.frombuffer(content, np.uint8, needed)
        if distance := _DISTANCES.get(page.integer(_PREDICTOR)):
            # Each row holds its first bytes, then its second ones and so on, as differences.
            summed = octets.reshape(len(place), -1, distance * planes).cumsum(axis=1, dtype=np.uint8)
            octets = summed.reshape(len(place), size, -1).swapaxes(1, 2)
        elif page.layout.order == "<":
            octets = octets.reshape(-1, size)[:, ::-1]
        place[...] = _from_big_endian(octets.reshape(len(place), columns, planes, size))[:, : place.shape[1]]
    return np.nan_to_num(samples, copy=False, posinf=1e30, neginf=0)


def _from_big_endian(octets: np.ndarray) -> np.ndarray:
    if octets.shape[-1] != 3:
        return np.ascontiguousarray(octets).view(f">f{octets.shape[-1]}")[..., 0]
    first, high, low = np.moveaxis(octets.astype(np.int32), -1, 0)  # A sign, 7 bits of exponent and 16 of fraction.
    exponent = first & 127
    magnitude = np.ldexp((exponent > 0) + (high * 256 + low) / 65536, np.maximum(exponent, 1) - 63)
    return np.where(first > 127, -magnitude, magnitude)
