"""Compiled loops between a frame's planes and the R'G'B' of its blocks, each of which has one sample of colour.

A plane is (rows, stored width), with its padding. Each inner loop runs along a row, so that it can use vectors.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from greycard.colorimetry.kernels import machine_code

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]


@cache
def block_loops(down: int, across: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Return the two loops for blocks of so many pixels."""

    def read(planes: Planes, width: int, rgb_from_codes: np.ndarray, top: np.float32, rgb: np.ndarray) -> None:
        """Fill (rows, columns, 3) `rgb`, up to `top`. The (3, 4) map is given the sum of each block's luma."""
        luma, first, second = planes
        sums, lines = np.empty(rgb.shape[1] * across, np.float32), np.empty((3, rgb.shape[1]), rgb.dtype)
        for row in range(len(rgb)):
            sums[:] = 0
            for below in range(down):
                fine = luma[min(row * down + below, len(luma) - 1)]
                for at in range(width):
                    sums[at] += np.float32(fine[at])
            sums[width:] = sums[width - 1]
            for channel in range(3):
                of_luma, of_first, of_second, offset = rgb_from_codes[channel]
                for at in range(rgb.shape[1]):
                    value = offset + of_first * np.float32(first[row, at]) + of_second * np.float32(second[row, at])
                    for right in range(across):
                        value += of_luma * sums[across * at + right]
                    lines[channel, at] = np.int32(np.rint(min(max(value, np.float32(0)), top)))
            packed = rgb[row].reshape(-1)
            for at in range(rgb.shape[1]):
                for channel in range(3):
                    packed[3 * at + channel] = lines[channel, at]

    def add(planes: Planes, width: int, codes_from_rgb: np.ndarray, top: np.int32, pair: np.ndarray) -> None:
        """Add the change between (2, rows, columns, 3) R'G'B' to the planes, up to `top`."""
        columns = pair.shape[2]
        steps, changes = np.empty((3, columns), np.float32), np.empty(columns * across, np.int32)
        for row in range(pair.shape[1]):
            before, after = pair[0, row].reshape(-1), pair[1, row].reshape(-1)
            for at in range(columns):
                for channel in range(3):
                    steps[channel, at] = np.float32(after[3 * at + channel]) - np.float32(before[3 * at + channel])
            for index, plane in enumerate(planes):
                red, green, blue = codes_from_rgb[index]
                for at in range(columns):
                    change = np.int32(np.rint(red * steps[0, at] + green * steps[1, at] + blue * steps[2, at]))
                    if index:
                        changes[at] = change
                    else:
                        for right in range(across):
                            changes[across * at + right] = change
                for line in plane[row : row + 1] if index else plane[row * down : (row + 1) * down]:
                    for at in range(columns if index else width):
                        line[at] = min(max(np.int32(line[at] + changes[at]), np.int32(0)), top)

    return machine_code(read), machine_code(add)
