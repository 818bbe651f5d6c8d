"""Parts of a photo, and their colour."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.errors import GreycardError
from greycard.inference.belief import Box
from greycard.inference.thumbnail import SIDE, decoded

CELL_CENTRES = (np.arange(SIDE) + 0.5) / SIDE

_MOST_POINTS = SIDE * SIDE


@dataclass(frozen=True, eq=False)
class Area:
    """A part of a picture, as a few points spread over it.

    Attributes:
        points: (N, 2) x and y, as fractions of the picture's width and height.
        cells: (SIDE, SIDE) true on the thumbnail's pixels that show the object.
        size: The (height, width) that the picture must have, if it was marked by a mask.
    """

    points: np.ndarray
    cells: np.ndarray
    size: tuple[int, int] | None = None

    def values_in(self, image: np.ndarray) -> np.ndarray:
        """Return the (N, ...) values at the points, in a copy of the picture of any size."""
        columns, rows = (self.points * image.shape[1::-1]).astype(np.intp).T
        return image[rows, columns]

    def within(self, mask: np.ndarray | None) -> "Area":
        """Return the part on which `mask` is true."""
        if mask is None:
            return self
        return replace(self, points=self.points[self.values_in(mask)])


def box_in(box: np.ndarray, size: tuple[int, int]) -> Box:
    """Round a (4,) box, and cut it to a picture of (height, width)."""
    x, y, width, height = box.tolist()
    edges = zip((x, y, x + width, y + height), size[::-1] * 2, strict=True)
    left, top, right, bottom = (round(min(max(edge, 0), limit)) for edge, limit in edges)
    return left, top, right - left, bottom - top


def area_of_mask(mask: np.ndarray) -> Area:
    """Return the area on which an (H, W) boolean mask is true."""
    height, width = mask.shape
    filled = np.flatnonzero(mask.any(axis=1))
    rows = filled[:: len(filled) // (2 * SIDE) + 1]
    which, columns = np.nonzero(mask[rows])
    chosen = np.linspace(0, len(which) - 1, min(len(which), _MOST_POINTS)).astype(np.intp)
    points = (np.stack([columns[chosen], rows[which[chosen]]], axis=-1) + 0.5) / (width, height)
    cells = mask[(CELL_CENTRES * height).astype(np.intp)[:, None], (CELL_CENTRES * width).astype(np.intp)]
    return Area(points, cells, (height, width))


def areas_of(where: Any, size: tuple[int, int], name: str, steps: int = 48) -> list[Area]:
    """Return the areas of a mask, a box (x, y, width, height), True for the whole picture, or a list of these.

    A box has at most `steps` points to a side.
    """
    if where is True:
        where = (0, 0, size[1], size[0])
    if isinstance(where, list | tuple) and not all(np.isscalar(each) and each is not True for each in where):
        is_nested_mask = len(where) == size[0] and all(np.shape(row) == size[1:] for row in where)
        if not is_nested_mask:
            return [area for each in where for area in areas_of(each, size, name, steps)]
    if not isinstance(where, Area):
        values = np.asarray(where)
        if values.shape == (4,) and values.dtype.kind in "iuf":
            return [_area_of_box(values.astype(np.float64), size, name, steps)]
        if values.shape == (0,):
            return []
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise GreycardError(f"the {name} region must be a mask of shape {size}, or a box (x, y, width, height)")
        where = area_of_mask(values > 0.5 if values.dtype.kind == "f" else values.astype(bool, copy=False))
    if where.size not in (None, size):
        raise GreycardError(f"the {name} mask has shape {where.size}, but the image has {size}")
    return [where]


def _area_of_box(box: np.ndarray, size: tuple[int, int], name: str, steps: int) -> Area:
    left, top, width, height = box_in(box, size) if np.isfinite(box).all() else (0,) * 4
    if width <= 0 or height <= 0:
        raise GreycardError(
            f"the {name} box ({', '.join(f'{value:g}' for value in box)}) holds no pixel of the {size[1]}x{size[0]} "
            "image; a box is x, y, width and height, in pixels"
        )
    x, y = ((np.arange(min(side, steps)) + 0.5) * side / min(side, steps) for side in (width, height))
    points = np.empty((len(y), len(x), 2))
    points[..., 0], points[..., 1] = (left + x) / size[1], (top + y[:, None]) / size[0]
    rows, columns = CELL_CENTRES * size[0] - top, CELL_CENTRES * size[1] - left
    return Area(points.reshape(-1, 2), np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width)))


@dataclass(frozen=True, eq=False)
class Colour:
    """An area's colour.

    Attributes:
        uv: (2,) reference log chroma.
        spread: How far its pixels typically lie from that.
        level: Where it lies on the tone curve: from -0.25 in shadow to 0.35 near white, and 0 if there is no white.
    """

    uv: np.ndarray
    spread: float
    level: float


def usable_pixels(photo: Photo, area: Area) -> np.ndarray:
    """Return the (N, 3) linear RGB at those of the area's points that are not clipped, black or transparent."""
    linear, tests = decoded(area.values_in(photo.pixels).T, photo.space)
    return np.maximum(linear[:, np.all(tests, axis=0)].T, 0, dtype=np.float64)


def _middle(values: np.ndarray) -> np.ndarray:
    """The median along the first axis. NumPy's own imports masked arrays, which takes longer than an estimate."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def colour_of(photo: Photo, area: Area, least_usable: float) -> Colour | None:
    """Measure an area without its highlights, shadows and stray colours; None if too small a share is usable."""
    linear = usable_pixels(photo, area)
    if len(linear) < max(least_usable * len(area.points), 1):
        return None
    cut = len(linear) // 5
    linear = linear[np.argsort(linear.sum(axis=1))[cut : len(linear) - cut]]
    chroma = uv_from_white(linear, photo.space)
    distances = np.hypot(*(chroma - _middle(chroma)).T)
    spread = float(_middle(distances))
    mean = linear[distances <= 2 * spread].mean(axis=0)
    level = min(max(np.sqrt(mean.sum() / 3) - 0.5, -0.25), 0.35) if photo.space.clips(photo.pixels.dtype) else 0
    return Colour(uv_from_white(mean, photo.space), spread, float(level))
