"""Arrays of sensor data whose sites have their own colours and black levels: Bayer mosaics, whole or packed."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.camera import Camera

PatternName = Literal["RGGB", "BGGR", "GRBG", "GBRG", "RGBG"]
Pattern: TypeAlias = PatternName | np.ndarray
Sites: TypeAlias = tuple[int, ...]  # Where red, the green in its row, blue and the other green lie among four sites.


def read_pattern(pattern: Pattern) -> Sites:
    """Read four letters, or rawpy's `raw_pattern`."""
    if isinstance(pattern, str) and (name := pattern.strip().upper()) in get_args(PatternName):
        red, blue = name.index("R"), name.index("B")
        return red, red ^ 1, blue, blue ^ 1
    if np.shape(pattern) == (2, 2) and sorted(numbers := np.ravel(pattern).tolist()) in ([0, 1, 2, 3], [0, 1, 1, 2]):
        red, blue = numbers.index(0), numbers.index(2)
        if red + blue == 3:
            return (*map(numbers.index, range(4)),) if 3 in numbers else (red, red ^ 1, blue, blue ^ 1)
    raise GreycardError(f"pattern must be RGGB, BGGR, GRBG, GBRG or a 2 × 2 raw_pattern from rawpy, not {pattern!r}")


def planes_of(array: np.ndarray, sites: Sites) -> list[np.ndarray]:
    """Return views of red, green, blue and the second green of an (H, W) mosaic, or of (H, W, 4) packed planes."""
    if array.ndim == 3 and array.shape[2] == 4:
        return [array[..., site] for site in sites]
    if array.ndim != 2 or min(array.shape) < 2:
        raise GreycardError(
            f"with a pattern, an image must have shape (height, width) or (height, width, 4), not {array.shape}"
        )
    if sites[0] + sites[2] != 3:
        raise GreycardError(
            "RGBG is an order of packed planes, not a Bayer pattern: pass rawpy's raw_pattern, not color_desc"
        )
    height, width = array.shape
    return [array[site // 2 : height - height % 2 : 2, site % 2 : width - width % 2 : 2] for site in sites]


def black_offsets(space: Space) -> np.ndarray:
    """Return how far the (4,) black levels of red, green, blue and the second green lie above `space.black_level`."""
    return np.subtract(space.black_levels, space.black_level) if isinstance(space, Camera) else np.zeros(4)


def rgb_offsets(space: Space) -> np.ndarray:
    """Return the same for three channels, in which the two greens are one."""
    red, green, blue, other_green = black_offsets(space)
    return np.array([red, (green + other_green) / 2, blue])


def shifted(pixels: np.ndarray, offsets: np.ndarray, space: Space) -> np.ndarray:
    """Return stored values with `offsets` added to their first channels. What is clipped stays so."""
    if not offsets.any():
        return pixels
    white = space.levels(pixels.dtype)[1] if space.clips(pixels.dtype) else np.inf
    moved = np.minimum(pixels[..., : len(offsets)] + offsets.astype(np.float32), white)
    result, moved = pixels.copy(), moved if pixels.dtype.kind == "f" else np.rint(moved).clip(0)
    np.copyto(result[..., : len(offsets)], moved, casting="unsafe", where=pixels[..., : len(offsets)] < white)
    return result


def preview(array: np.ndarray, sites: Sites, space: Space, long_side: int) -> np.ndarray:
    """Return RGB of about `long_side` pixels or more, with one black level: a pixel for each of some 2 × 2 cells."""
    planes = planes_of(array, sites)
    step = max(max(planes[0].shape) // long_side, 1)
    cells = np.stack([plane[::step, ::step] for plane in planes], axis=-1)
    cells = shifted(cells, -black_offsets(space), space)
    cells[..., 1] = np.add(cells[..., 1], cells[..., 3], dtype=np.float64) / 2 + (cells.dtype.kind == "u") / 4
    return np.ascontiguousarray(cells[..., :3])


def corrected(array: np.ndarray, sites: Sites, space: Space, correct: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return a copy in the same layout, given a function that corrects RGB. Each green goes with its red and blue."""
    odd = [(0, length % 2 * (array.ndim == 2)) for length in array.shape]
    result = np.pad(array, odd, mode="reflect")
    planes, offsets = planes_of(result, sites), black_offsets(space)
    for colours in ([0, 3, 2], [0, 1, 2]):
        rgb = shifted(np.stack([planes[colour] for colour in colours], axis=-1), -offsets[colours], space)
        rgb = shifted(correct(rgb), offsets[colours], space)
        planes[colours[1]][...] = rgb[..., 1]
    planes[0][...], planes[2][...] = rgb[..., 0], rgb[..., 2]
    return np.ascontiguousarray(result[: array.shape[0], : array.shape[1]])
