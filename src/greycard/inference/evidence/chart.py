"""A ColorChecker in a photo, as a measurement of the light."""

from dataclasses import dataclass

import numpy as np

from greycard.colorimetry.chroma import uv_from_rgb, uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.errors import GreycardError
from greycard.inference.evidence.areas import Area, usable_pixels
from greycard.inference.evidence.chart_finder import ChartMark, chart_colours, locate_chart, spread_over_patches
from greycard.inference.evidence.grey import GreyEvidence
from greycard.notes import Note, Topic
from greycard.spectral import builtin

_REACH, _POINTS_A_SIDE = 0.25, 24  # In cells from a patch's centre, well inside its square.
_LEAST_USABLE, _FEWEST_PATCHES = 0.9, 8
_DEEPEST_SHADE = 0.3  # In log brightness. A milder shadow passes for noise.
_FLARE = 0.01  # As a reflectance.
# How far a patch's colour strays from what the light's colour predicts: a grey's, and more for each unit of log chroma.
_GREY_SD, _SD_PER_CHROMA = 0.008, 0.3


@dataclass(frozen=True, eq=False)
class ChartReading:
    """The 24 patches of a ColorChecker, from dark skin to black.

    Attributes:
        photo: What they were read from.
        outlines: (24, 4, 2) the corners of what was read, as fractions of the picture's width and height.
        responses: (24, 3) mean linear RGB in the photo's space.
        errors: (24,) the standard error of each, as a share of it.
        faults: For each patch, why it is left out; empty if it is not.
    """

    photo: Photo
    outlines: np.ndarray
    responses: np.ndarray
    errors: np.ndarray
    faults: np.ndarray

    @property
    def used(self) -> np.ndarray:
        return self.faults == ""

    @property
    def notes(self) -> tuple[Note, ...]:
        names = np.array([name.split(" (")[0] for name in builtin.surfaces("colorchecker").names])
        return tuple(
            Note(
                Topic.REGION,
                f"patches of the chart are {fault}, and left out: {', '.join(names[self.faults == fault])}",
            )
            for fault in dict.fromkeys(self.faults[~self.used])
        )

    @property
    def light(self) -> GreyEvidence:
        """The shift that takes the chart's colours to the photo's. Greys tell it best, so they count most."""
        known = chart_colours()[self.used]
        shifts = uv_from_white(self.responses[self.used], self.photo.space) - uv_from_rgb(known)
        strays = [_SD_PER_CHROMA * np.hypot(*uv_from_rgb(known).T), 0.5 * _FLARE / known[:, 1], self.errors[self.used]]
        weights = 1 / (_GREY_SD**2 + np.square(strays).sum(axis=0))
        shift = weights @ shifts / weights.sum()
        scatter = weights @ (shifts - shift) ** 2 / weights.sum()  # Such as two lights, or a tone curve, leave.
        return GreyEvidence(shift, float(np.sqrt(1 / weights.sum() + scatter.mean() / 2)))


def read_chart(photo: Photo, mark: ChartMark) -> ChartReading:
    """Locate the chart and measure its patches. No chart, or too few usable patches, is an error."""
    place = locate_chart(photo, mark)
    responses, errors, faults = np.ones((24, 3)), np.ones(24), np.full(24, "", object)
    for patch, points in enumerate(spread_over_patches(place, _REACH, _POINTS_A_SIDE)):
        inside = points[((points >= 0) & (points < 1)).all(axis=1)]
        pixels = usable_pixels(photo, Area(inside, np.zeros(0, bool)))
        if len(pixels) < _LEAST_USABLE * len(points):
            faults[patch] = "outside the picture" if len(inside) < len(points) else "clipped or black"
            continue
        # Neighbouring pixels share their noise, so about one in four counts.
        distinct = len(set(map(tuple, (inside * photo.pixels.shape[1::-1] // 2).tolist())))
        responses[patch] = pixels.mean(axis=0)
        errors[patch] = np.linalg.norm(pixels.std(axis=0)) / np.linalg.norm(responses[patch]) / np.sqrt(distinct)
        across = np.argsort(np.arange(len(pixels)) % _POINTS_A_SIDE)
        parts = [third.mean() for order in (pixels, pixels[across]) for third in np.array_split(order, 3)]
        if max(parts) > min(parts) * np.exp(_DEEPEST_SHADE + 6 * errors[patch]):
            faults[patch] = "in shadow or covered"
    if (faults == "").sum() >= _FEWEST_PATCHES:
        faults[_misfits(responses, faults == "", photo)] = "in shadow or covered"
    if (faults == "").sum() < _FEWEST_PATCHES:
        causes = ", or ".join(dict.fromkeys(faults[faults != ""]))
        raise GreycardError(f"only {(faults == '').sum()} patches of the chart can be read: the rest are {causes}")
    return ChartReading(photo, spread_over_patches(place, _REACH, 2)[:, [0, 1, 3, 2]], responses, errors, faults)


def _misfits(responses: np.ndarray, usable: np.ndarray, photo: Photo) -> np.ndarray:
    """Return which usable patches have not the brightness that the lit ones imply.

    Log green is linear in a patch's place (falloff), its reflectance and the log of that (a tone curve), and
    its chroma (the light's spectrum). The fit with the most patches near it wins, and those above it count against.
    """
    known, places = chart_colours()[usable], builtin.COLORCHECKER_PLACES[usable]
    reflectance = np.log(known[:, 1] + _FLARE)
    excess = np.log(np.maximum(responses[usable] @ photo.space.reference_from_rgb[1], 1e-12)) - reflectance
    design = np.column_stack([np.ones(len(known)), places, reflectance, known[:, 1], uv_from_rgb(known)])
    # Each term must be earned, or a slope would explain half a chart in shadow.
    usual = np.array([1e3, 0.07, 0.07, *((0.5, 0.7) if photo.space.rendered else (0.1, 0.01)), 0.2, 0.2])
    chosen = np.random.default_rng(0).random((128, len(known))).argsort(axis=1) < 4
    for _ in range(3):
        weighted = design.T * chosen[:, None]
        fits = np.linalg.solve(weighted @ design + np.diag((0.1 / usual) ** 2), weighted @ excess[:, None])[..., 0]
        residuals = (excess - fits @ design.T) / _DEEPEST_SHADE
        chosen = np.abs(residuals) < 1
    scores = (np.maximum(1 - residuals**2, 0) - 0.6 * (residuals > 1)).sum(axis=1) - 0.5 * (fits**2 @ usual**-2.0)
    misfits = np.zeros(len(usable), bool)
    misfits[usable] = ~chosen[scores.argmax()]
    return misfits
