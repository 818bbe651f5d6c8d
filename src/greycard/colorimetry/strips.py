"""Working through an image in strips of rows: on threads, or once for each distinct colour."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# Given pixels, a place for the result, which may be the same, and which rows of the image they are.
Fill = Callable[[np.ndarray, np.ndarray, slice], None]

_PALETTE_STRIP_PIXELS, _PALETTE_WIDTH = 2**16, 1024
_LEAST_PALETTE_PIXELS = 2**20  # Below this, setting up the table of all colours costs what it saves.


def by_strips(fill: Fill, pixels: np.ndarray, out: np.ndarray, *, strip_pixels: int, threads: int) -> None:
    """Call `fill` on matching strips of (H, W, channels) `pixels` and `out`."""
    height, width = pixels.shape[:2]
    rows = max(strip_pixels // width, 1)
    tops = iter(range(0, height, rows))  # Shared: each thread takes the next strip when it is free.

    def work() -> None:
        for top in tops:
            fill(pixels[top : top + rows], out[top : top + rows], slice(top, top + rows))

    count = min(threads, -(-height // rows))
    if count <= 1:
        return work()
    with ThreadPoolExecutor(count - 1) as pool:
        others = [pool.submit(work) for _ in range(count - 1)]
        work()
        for other in others:
            other.result()


def has_palette(pixels: np.ndarray) -> bool:
    """Whether `by_palette` saves work. A large 8-bit photo has ten to a hundred pixels for each distinct colour."""
    return pixels.dtype == np.uint8 and pixels.shape[0] * pixels.shape[1] >= _LEAST_PALETTE_PIXELS


def by_palette(
    fill: Callable[[np.ndarray, np.ndarray], None], pixels: np.ndarray, out: np.ndarray, threads: int
) -> None:
    """Do as `fill` does, which must treat each pixel alone. Where that pays, it is shown each colour only once."""
    if not has_palette(pixels):
        return fill(pixels, out)
    seen, table = np.zeros(2**24, bool), np.empty(2**24, "<u4")

    def mark(strip: np.ndarray, *_: object) -> None:
        seen[_keys(strip)] = True

    def look_up(strip: np.ndarray, place: np.ndarray, _: slice) -> None:
        copy_channels(_colours(table.take(_keys(strip))), place[..., :3])
        place[..., 3:] = strip[..., 3:]

    by_strips(mark, pixels, out, strip_pixels=_PALETTE_STRIP_PIXELS, threads=threads)
    keys = np.flatnonzero(seen)
    palette = np.resize(keys.astype("<u4"), (len(keys) // _PALETTE_WIDTH + 1, _PALETTE_WIDTH))  # As a picture.
    fill(_colours(palette), _colours(palette))
    table[keys] = palette.ravel()[: len(keys)]
    by_strips(look_up, pixels, out, strip_pixels=_PALETTE_STRIP_PIXELS, threads=threads)


def _colours(keys: np.ndarray) -> np.ndarray:
    """View little-endian integers as (..., 3) colours."""
    return keys[..., None].view(np.uint8)[..., :3]


def _keys(pixels: np.ndarray) -> np.ndarray:
    """Return each pixel's colour as one integer, by reading four bytes at its start."""
    flat = np.empty(pixels.size + 1, np.uint8)
    packed = flat[:-1].reshape(pixels.shape)
    copy_channels(pixels, packed)
    return np.ndarray(pixels.shape[:2], "<u4", flat, strides=packed.strides[:2]).astype(np.intp) & 0xFFFFFF


def copy_channels(source: np.ndarray, target: np.ndarray) -> None:
    """Copy between (H, W, channels) arrays of any layout. NumPy is slow where its innermost loop is short."""
    if source is target:
        return
    if source.flags.c_contiguous and target.flags.c_contiguous:
        target[...] = source
    else:
        for channel in range(source.shape[2]):
            target[..., channel] = source[..., channel]
