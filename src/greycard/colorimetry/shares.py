"""Carrying a coarse map of the light onto the edges of a picture. Here a map's channels come first, as planes."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from greycard.colorimetry import kernels
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space

LONG_SIDE = 256
_TAPS = np.array([[0.2], [0.8]])  # Where a cell is sampled, along each axis.
_REACH, _SPREAD = 2, 1.2  # In coarse cells: how far a pixel looks for its like, and the Gaussian's deviation.
_LIKENESS = 0.08  # The deviation in guide colour.
_UNLIKE = 0.01  # The weight of plain interpolation, on which a pixel like none of its cells falls back.
_GENTLE, _STEEP = 0.25, 0.6  # A change of share within reach that is a ramp, and one that is a blurred edge.
_FLAT = 0.02**2  # Variance of the guide that is noise or texture, and no edge.


class Guide(NamedTuple):
    """A small copy of a picture, as `kernels.guide` shows it.

    Attributes:
        colours: (3, rows, columns) each cell's mean.
        variance: (rows, columns) within each cell. It is large where an edge crosses, or a sample is missing.
        middle: (3,) the linear values that show as a half.
    """

    colours: np.ndarray
    variance: np.ndarray
    middle: np.ndarray


def sampled(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Return (2 * rows, 2 * columns, channels) pixels: four in each cell of a grid, one quarter of the result each."""
    rows, columns = (
        ((np.arange(new) + _TAPS) * (old / new)).astype(np.intp).ravel()
        for new, old in zip(size[:2], pixels.shape, strict=False)
    )
    return pixels[rows[:, None], columns]


def guide_of(samples: np.ndarray, space: Space) -> Guide:
    """Return the guide, given what `sampled` does. It is the same whatever the picture's exposure and cast."""
    rows, columns = len(samples) // 2, samples.shape[1] // 2
    linear = space.decode(np.moveaxis(samples[..., :3], -1, 0))
    missing = ~np.isfinite(linear).all(axis=0)
    linear[:, missing] = 0
    few = linear[:, ::5, ::5].reshape(3, -1).clip(0)
    middle = np.maximum(np.square(np.sqrt(few).sum(axis=1) / max(few.any(axis=0).sum(), 1)), 1e-20).astype(np.float32)
    shown = kernels.guide(linear, middle[:, None, None]).reshape(3, 2, rows, 2, columns)
    colours = shown.mean(axis=(1, 3))
    variance = np.square(shown - colours[:, None, :, None]).sum(axis=(0, 1, 3)) / 4
    return Guide(colours, variance + missing.reshape(2, rows, 2, columns).any(axis=(0, 2)), middle)


def places(count: int, cells: int) -> np.ndarray:
    """Return where the centres of so many pixels lie among those of fewer cells, from 0 to `cells - 1`."""
    return ((np.arange(count) + 0.5) * (cells / count) - 0.5).clip(0, cells - 1).astype(np.float32)


def _tents(count: int, cells: int) -> np.ndarray:
    """Return the (count, cells) weights of linear interpolation."""
    return np.maximum(1 - np.abs(places(count, cells)[:, None] - np.arange(cells, dtype=np.float32)), 0)


def follow_edges(coarse: np.ndarray, photo: Photo) -> np.ndarray:
    """Enlarge a map of shares, and move its steep parts onto the photo's edges.

    This is joint bilateral upsampling (Kopf and others, 2007): a pixel takes the shares of the cells around it that
    have its colour. Where the map is gentle, colour counts for nothing, so a ramp stays a ramp.

    Args:
        coarse: (rows, columns, lights) shares over the whole upright photo, at any aspect.
        photo: The picture.

    Returns:
        (rows, columns, lights) float32 shares at the photo's aspect, at most `LONG_SIDE` long.
    """
    size = np.array(photo.pixels.shape[:2])
    rows, columns = np.maximum(np.rint(size * min(LONG_SIDE / size.max(), 1)), 1).astype(int)
    shares = np.moveaxis(np.asarray(coarse, np.float32), -1, 0)
    down, across = _tents(rows, shares.shape[1]), _tents(columns, shares.shape[2])
    colours = guide_of(sampled(photo.pixels, (rows, columns)), photo.space).colours
    (ys, in_ys, near_ys), (xs, in_xs, near_xs) = _blocks(rows, shares.shape[1]), _blocks(columns, shares.shape[2])
    blocks = colours[:, ys[:, None, :, None], xs[:, None]].reshape(3, *shares.shape[1:], -1)
    cell_colours, cell_shares = _around(blocks.mean(axis=-1)), _around(shares)
    steepness = ((np.ptp(cell_shares, axis=-1).max(axis=0) - _GENTLE) / (_STEEP - _GENTLE)).clip(0, 1)
    # Minus half the squared distance from each pixel of a block to each cell around it, as one product.
    ours = np.stack([*blocks, np.square(blocks).sum(axis=0), np.full_like(blocks[0], -0.5)], axis=-1)
    theirs = np.stack(
        [*cell_colours, np.full_like(cell_colours[0], -0.5), np.square(cell_colours).sum(axis=0)], axis=-2
    )
    weights = ours @ (theirs * (steepness / np.float32(_LIKENESS**2))[..., None, None])
    np.exp(np.maximum(weights, -40, out=weights), out=weights)
    weights *= (near_ys[:, None, :, None, :, None] * near_xs[:, None, :, None]).reshape(weights.shape)
    liked = (weights @ np.moveaxis(cell_shares, 0, -1)).reshape(len(ys), len(xs), ys.shape[1], xs.shape[1], -1)
    liked = liked.transpose(4, 0, 2, 1, 3).reshape(len(shares), ys.size, xs.size).take(in_ys, 1).take(in_xs, 2)
    plain = down @ shares @ across.T
    liked += np.float32(_UNLIKE) * plain
    result = plain + (down @ steepness @ across.T) * (liked / liked.sum(axis=0) - plain)
    return np.ascontiguousarray(np.moveaxis(result.clip(0, 1), 0, -1))


def _blocks(count: int, cells: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Deal so many pixels into equal blocks, one for each cell, which may overlap.

    Returns:
        (cells, length) the pixels of each block; (count,) where each pixel is in that, made flat;
        and (cells, length, reach) each one's weight on the cells around its own.
    """
    starts = np.arange(cells) * count // cells
    pixels = np.minimum(starts[:, None] + np.arange(-(-count // cells)), count - 1)
    own = np.searchsorted(starts, np.arange(count), side="right") - 1
    offsets = (pixels + 0.5) * cells / count - 0.5 - np.arange(cells)[:, None]
    distances = offsets.clip(-0.5, 0.5)[..., None] - np.arange(-_REACH, _REACH + 1)
    # The weights end at zero, so no seam shows where a pixel's set of cells changes.
    near = np.exp(-0.5 * (distances / _SPREAD) ** 2) - np.exp(-0.5 * ((_REACH + 0.5) / _SPREAD) ** 2)
    return pixels, own * pixels.shape[1] + np.arange(count) - starts[own], near.clip(0).astype(np.float32)


def _around(planes: np.ndarray) -> np.ndarray:
    """Return the (planes, rows, columns, neighbours) values within reach of each cell."""
    padded = np.pad(planes, [(0, 0), (_REACH, _REACH), (_REACH, _REACH)], mode="edge")
    return sliding_window_view(padded, (2 * _REACH + 1,) * 2, axis=(1, 2)).reshape(*planes.shape, -1)


def _over_neighbours(combine: np.ufunc, planes: np.ndarray) -> np.ndarray:
    """Combine the values of each 3 × 3 cells."""
    for axis in (-2, -1):
        before, planes = planes.swapaxes(0, axis), planes.copy()
        after = planes.swapaxes(0, axis)
        combine(after[1:], before[:-1], out=after[1:])
        combine(after[:-1], before[1:], out=after[:-1])
    return planes


def local_models(values: np.ndarray, guide: Guide) -> np.ndarray:
    """Fit (planes, rows, columns) values around each cell as a linear function of the guide's colour.

    This is the guided filter (He and Sun, 2015, the fast form). A cell that an edge crosses has the colour and the
    value of neither side, so it counts for little.

    Returns:
        (planes, 6, rows, columns) the slopes on red, green and blue, the intercept, and the least and the most value.
    """
    colours, weights = guide.colours, _FLAT / (_FLAT + guide.variance)
    total = _over_neighbours(np.add, weights)

    def mean(planes: np.ndarray) -> np.ndarray:
        return _over_neighbours(np.add, planes * weights) / total

    mean_colours, mean_values = mean(colours), mean(values)
    (rr, gg, bb), (rg, gb, br) = (
        mean(colours * np.roll(colours, -by, 0)) - mean_colours * np.roll(mean_colours, -by, 0) for by in (0, 1)
    )
    rr, gg, bb = rr + _FLAT, gg + _FLAT, bb + _FLAT
    first, second, third = gb * br - rg * bb, rg * br - gb * rr, rg * gb - br * gg
    adjugate = (gg * bb - gb * gb, first, third), (first, rr * bb - br * br, second), (third, second, rr * gg - rg * rg)
    crossed = (mean(colours[:, None] * values) - mean_colours[:, None] * mean_values) / (
        rr * adjugate[0][0] + rg * first + br * third
    )
    slopes = [row[0] * crossed[0] + row[1] * crossed[1] + row[2] * crossed[2] for row in adjugate]
    intercept = mean_values - slopes[0] * mean_colours[0] - slopes[1] * mean_colours[1] - slopes[2] * mean_colours[2]
    models = _over_neighbours(np.add, np.stack([*slopes, intercept], axis=1))
    models /= _over_neighbours(np.add, np.ones_like(weights))
    bounds = (_over_neighbours(each, _over_neighbours(each, values))[:, None] for each in (np.minimum, np.maximum))
    return np.concatenate([models, *bounds], axis=1)
