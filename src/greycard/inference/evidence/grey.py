"""A marked grey surface as a measurement of the light, with the error that its size and noise allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.inference.evidence.areas import Area, Colour
from greycard.inference.posterior import Grid, Posterior, Table
from greycard.notes import Note, Topic

_CARD_SD = 0.005  # How far from neutral a good card is.
_UNEVEN, _IMPRECISE = 0.08, 0.03
# Demosaicing and compression spread one error over neighbouring pixels. Those this far apart are taken as independent.
_NOISE_REACH = 3
_NOISE_WINDOW = 8  # Pixels to each side of a region's middle, in which noise is measured.
_MOST_INDEPENDENT, _ENOUGH_TO_SHOW_NOISE = 100, 8
_NOISE_BIAS = 0.1  # Noise that is cut off at black tints a mean, by about this share of its variance.


@dataclass(frozen=True, eq=False)
class GreyEvidence:
    """A grey surface has the light's colour: (2,) `uv`, give or take `sd`."""

    uv: np.ndarray
    sd: float

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        offsets = (uv - self.uv) / self.sd
        return -0.5 * np.vecdot(offsets, offsets)


def measured_light(photo: Photo, cards: Sequence[tuple[Area, Colour]], grid: Grid) -> tuple[Posterior, list[Note]]:
    """Return what the cards alone say of the light, and notes on them."""
    grey, notes = measured_grey(photo, cards)
    return posterior_of(grey, grid), notes


def measured_grey(photo: Photo, cards: Sequence[tuple[Area, Colour]]) -> tuple[GreyEvidence, list[Note]]:
    """Return the cards as one measurement, and notes on them."""
    colours = np.array([colour.uv for _, colour in cards])
    error = np.sqrt(np.mean([_variance(photo, *card) for card in cards]) / len(cards))
    disagreement = np.sqrt(colours.var(axis=0).mean())
    grey = GreyEvidence(colours.mean(axis=0), float(np.linalg.norm([_CARD_SD, error, disagreement])))
    notes = []
    if error > _IMPRECISE:
        notes = [Note(Topic.REGION, "the grey region is too small or noisy to give the light closely: mark more of it")]
    elif max(2 * disagreement, *(colour.spread for _, colour in cards)) > _UNEVEN:
        notes = [Note(Topic.REGION, "the grey region is not of one colour: check that it holds only the card")]
    return grey, notes


def posterior_of(grey: GreyEvidence, grid: Grid) -> Posterior:
    """Return a measurement as a posterior. What was learned from other photos gives way, as does the grid's range."""
    if (np.abs(grey.uv - grid.nodes.mean(axis=(0, 1))) > grid.step * grid.size / 2 - 5 * grey.sd - grid.step).any():
        u, v = (grey.uv - grid.step * grid.size / 2).tolist()
        grid = replace(grid, origin_uv=(u, v))
    return Posterior(Table(grid, np.zeros((grid.size, grid.size), np.float32)), (grey,))


def _variance(photo: Photo, area: Area, colour: Colour) -> float:
    """Return the variance of an area's log chroma, along each axis."""
    places = (area.points * photo.pixels.shape[1::-1]).astype(np.intp)
    independent = np.clip(len(set(map(tuple, places.tolist()))) / _NOISE_REACH**2, 1, _MOST_INDEPENDENT)
    noise = max(colour.spread, _noise_around(photo, places) if independent < _ENOUGH_TO_SHOW_NOISE else 0)
    return noise**2 / independent + (_NOISE_BIAS * noise**2) ** 2 + _rounding_variance(photo, area)


def _noise_around(photo: Photo, places: np.ndarray) -> float:
    """A few pixels cannot show their own noise, so it is measured around them, where edges are in the minority."""
    x, y = places[np.abs(places - places.mean(axis=0)).sum(axis=1).argmin()]
    rows, columns = (slice(max(middle - _NOISE_WINDOW, 0), middle + _NOISE_WINDOW + 1) for middle in (y, x))
    linear = photo.space.decode(np.ascontiguousarray(photo.pixels[rows, columns, :3]))
    with np.errstate(all="ignore"):
        chroma = uv_from_white(linear, photo.space)
    steps = [
        np.linalg.norm(each[_NOISE_REACH:] - each[:-_NOISE_REACH], axis=-1) for each in (chroma, chroma.swapaxes(0, 1))
    ]
    finite = np.concatenate([each[np.isfinite(each)] for each in steps])
    return float(np.median(finite)) / np.sqrt(2) if len(finite) else 0.0


def _rounding_variance(photo: Photo, area: Area) -> float:
    """Every pixel of a clean, flat area is rounded the same way, and in a JPEG twice. That matters in the dark."""
    if photo.pixels.dtype.kind != "u":
        return 0.0
    levels = np.median(area.values_in(photo.pixels)[:, :3], axis=0)
    _, white = photo.space.levels(photo.pixels.dtype)
    low, high = photo.space.decode(np.clip([[levels], [levels + 1]], 0, white).astype(photo.pixels.dtype))
    return float(np.mean((1 - low / np.maximum(high, 1e-30)).clip(0, 1) ** 2) / 6)
