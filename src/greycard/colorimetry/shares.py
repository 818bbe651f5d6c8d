"""Carrying a coarse map of the light onto the edges of a picture. Here a map's channels come first, as planes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from greycard import data
from greycard.colorimetry import kernels
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space

LONG_SIDE = 192  # A larger map takes longer, and follows edges no better.
_REACH = 2  # In coarse cells: how far a pixel looks for its like.
_FAINT = 0.01  # A step in the guide's colour that is no edge: about two levels of 8 bits, in the mid-tones.


class Tuning(NamedTuple):
    """What `python -m training.edges` fits. Colours are those of `kernels.guide`."""

    spread: float  # The deviation of a pixel's weights on the coarse cells: in cells,
    grey: float  # in lightness,
    hue: float  # and in the rest of its colour.
    unlike: float  # The weight of plain interpolation, on which a pixel like none of its cells falls back.
    settled: float  # How fast a cell's weight falls with the change of share across it, which blur has put there.
    sharpness: float  # The power that takes the rest of that blur out.
    gentle: float  # The change of share within reach from which edges are followed,
    steep: float  # that from which the map is sharpened,
    steepening: float  # and how much more it takes for either to be done in full.


@cache
def tuning() -> Tuning:
    return Tuning._make(float(data.load("edges")[name]) for name in Tuning._fields)


def sampled(pixels: np.ndarray, size: Sequence[int], *, corners: bool = False) -> np.ndarray:
    """Return the pixel at the centre of each cell of a (rows, columns) grid, or else those at the cells' corners."""
    rows, columns = (
        np.minimum((np.arange(new + corners) + (0 if corners else 0.5)) * (old / new), old - 1).astype(np.intp)
        for new, old in zip(size[:2], pixels.shape, strict=False)
    )
    return pixels[rows[:, None], columns]


def guide_of(pixels: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Return (3, rows, columns) colours that are the same whatever the exposure and cast, and their (3,) `middle`."""
    linear = np.fmax(space.decode(np.moveaxis(pixels[..., :3], -1, 0)), 0)  # NaN is black.
    few = linear.reshape(3, -1)[:, ::13]
    few = few[:, few.any(axis=0) & np.isfinite(few).all(axis=0)]
    middle = np.square(np.sqrt(few).sum(axis=1) / max(few.shape[1], 1)).clip(1e-20)
    return kernels.guide(linear, middle[:, None, None]), middle


def places(count: int, cells: int) -> np.ndarray:
    """Return where the centres of so many pixels lie among those of fewer cells, from 0 to `cells - 1`."""
    return ((np.arange(count) + 0.5) * (cells / count) - 0.5).clip(0, cells - 1).astype(np.float32)


def tents(count: int, cells: int) -> np.ndarray:
    """Return the (count, cells) weights of linear interpolation."""
    return np.maximum(1 - np.abs(places(count, cells)[:, None] - np.arange(cells, dtype=np.float32)), 0)


def follow_edges(coarse: np.ndarray, photo: Photo) -> np.ndarray:
    """Enlarge a map of shares, and move its steep parts onto the photo's edges.

    This is joint bilateral upsampling (Kopf and others, 2007): a pixel takes the shares of the cells around it that
    have its colour. Where the map is gentle, colour counts for nothing, so a ramp takes no texture.

    Args:
        coarse: (rows, columns, lights) shares over the whole upright photo, at any aspect.
        photo: The picture.

    Returns:
        (rows, columns, lights) float32 shares at the photo's aspect, at most `LONG_SIDE` long.
    """
    size, fitted = np.array(photo.pixels.shape[:2]), tuning()
    rows, columns = np.maximum(np.rint(size * min(LONG_SIDE / size.max(), 1)), 1).astype(int)
    shares = np.moveaxis(np.asarray(coarse, np.float32), -1, 0)
    down, across = tents(rows, shares.shape[1]), tents(columns, shares.shape[2])
    if len(shares) == 1:
        return np.ones((rows, columns, 1), np.float32)
    plain, least = down @ shares @ across.T, _over_neighbours(np.minimum, shares)
    change = (_over_neighbours(np.maximum, shares) - least).max(axis=0)
    followed, sharpened = (
        down @ ((change - start) / fitted.steepening).clip(0, 1) @ across.T for start in (fitted.gentle, fitted.steep)
    )

    colours, _ = guide_of(sampled(photo.pixels, (rows, columns)), photo.space)
    grey = colours.mean(axis=0)
    liked = _of_like_cells(shares, grey / fitted.grey + (colours - grey) / fitted.hue) + fitted.unlike * plain
    result = plain + followed * (liked / liked.sum(axis=0) - plain)
    # What lies above the least share nearby goes mostly to the light that has most of it.
    floor = down @ least @ across.T
    excess = (result - floor).clip(1e-6) ** fitted.sharpness
    result += sharpened * (floor + excess / excess.sum(axis=0) * (1 - floor.sum(axis=0)) - result)
    return np.ascontiguousarray(np.moveaxis(result.clip(0, 1), 0, -1))


def _of_like_cells(shares: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Sum the shares of the coarse cells around each pixel, with weights that are Gaussian in place and in colour."""
    (ys, in_ys), (xs, in_xs) = map(_blocks, colours.shape[1:], shares.shape[1:])
    spots = np.ix_(*map(places, colours.shape[1:], shares.shape[1:]))
    traits = np.stack(np.broadcast_arrays(*colours, *(each / tuning().spread for each in spots)))
    blocks = traits.reshape(5, -1).take(ys[:, None, :, None] * colours.shape[2] + xs[:, None], axis=1)
    blocks = blocks.reshape(5, *shares.shape[1:], -1)
    cells = _around(blocks.mean(axis=-1))
    # Minus half the squared distance from each pixel of a block to each cell around it, as one product.
    ours = np.stack([*blocks, np.square(blocks).sum(axis=0), np.full_like(blocks[0], -0.5)], axis=-2)
    weights = ours.mT @ np.stack([*cells, np.full_like(cells[0], -0.5), np.square(cells).sum(axis=0)], axis=-2)
    np.exp(weights.clip(-40, 0, out=weights), out=weights)
    change = _over_neighbours(np.maximum, shares, 1) - _over_neighbours(np.minimum, shares, 1)
    sums = weights @ np.moveaxis(_around(shares * np.exp(-tuning().settled * change.max(axis=0))), 0, -1)
    sums = sums.reshape(len(ys), len(xs), ys.shape[1], xs.shape[1], -1).transpose(4, 0, 2, 1, 3)
    return sums.reshape(len(shares), ys.size, xs.size).take(in_ys, axis=1).take(in_xs, axis=2)


def _blocks(count: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (cells, length) pixels, in blocks that may overlap, and where each of `count` pixels is among them all."""
    starts, length = np.arange(cells) * count // cells, -(-count // cells)
    own = np.searchsorted(starts, np.arange(count), side="right") - 1
    return np.minimum(starts[:, None] + np.arange(length), count - 1), own * length + np.arange(count) - starts[own]


def _around(planes: np.ndarray) -> np.ndarray:
    """Return the (planes, rows, columns, neighbours) values within reach of each cell."""
    padded = np.pad(planes, [(0, 0), (_REACH, _REACH), (_REACH, _REACH)], mode="edge")
    return sliding_window_view(padded, (2 * _REACH + 1,) * 2, axis=(1, 2)).reshape(*planes.shape, -1)


def _over_neighbours(combine: np.ufunc, planes: np.ndarray, reach: int = _REACH) -> np.ndarray:
    """Combine the values within `reach` of each cell, a step at a time. In a sum the nearer count for more."""
    for axis in (-2, -1) * reach:
        before, planes = planes.swapaxes(0, axis), planes.copy()
        after = planes.swapaxes(0, axis)
        combine(after[1:], before[:-1], out=after[1:])
        combine(after[:-1], before[1:], out=after[:-1])
    return planes


def local_models(values: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Fit values around each cell as a linear function of colour, as a guided filter does (He, Sun and Tang, 2010).

    A cell that an edge crosses has the colour and the value of neither side, so it counts for little.

    Args:
        values: (planes, rows, columns).
        corners: (3, rows + 1, columns + 1) the guide's colours at the corners of the cells.

    Returns:
        (planes, 6, rows, columns) the slopes on red, green and blue, the intercept, and the least and the most value.
    """
    four = np.stack([corners[:, 1:, 1:], corners[:, 1:, :-1], corners[:, :-1, 1:], corners[:, :-1, :-1]])
    colours = four.mean(axis=0)
    four -= colours
    weights = 1 / (1 + np.square(four / _FAINT).mean(axis=(0, 1)))
    total, both = _over_neighbours(np.add, weights), np.concatenate([colours, values])
    means = _over_neighbours(np.add, both * weights) / total
    # The normal equations, by elimination: NumPy's solver is ten times as slow on so many small systems.
    rows: list[np.ndarray] = []
    for at in range(3):
        products = both[at:] * both[at]
        products[: 3 - at] += (four[:, at:] * four[:, at, None]).mean(axis=0)  # Grain, which must not become colour.
        row = _over_neighbours(np.add, products * weights) / total - means[at:] * means[at]
        row[0] += _FAINT**2
        for above, earlier in enumerate(rows):
            row -= earlier[at - above :] * (earlier[at - above] / earlier[0])
        rows.append(row)
    blue = rows[2][1:] / rows[2][0]
    green = (rows[1][2:] - rows[1][1] * blue) / rows[1][0]
    red = (rows[0][3:] - rows[0][1] * green - rows[0][2] * blue) / rows[0][0]
    intercept = means[3:] - red * means[0] - green * means[1] - blue * means[2]
    bounds = (_over_neighbours(each, values) for each in (np.minimum, np.maximum))
    return np.stack([red, green, blue, intercept, *bounds], axis=1)
