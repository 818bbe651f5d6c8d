"""What greycard says about a light."""

from dataclasses import dataclass, field
from math import isfinite, nan
from typing import Any

import numpy as np

from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import uv_from_white, white_from_uv
from greycard.colorimetry.spaces import Space, xy_from_xyz
from greycard.colorimetry.temperature import temperature_from_xy
from greycard.inference.belief import Basis, Box
from greycard.inference.posterior import Posterior
from greycard.notes import Note, Topic

CREDIBLE_MASS = 0.9
# By whether the photo is rendered: the same doubt spans a wider angle in sRGB than on a sensor.
# The first is the least radius that flags no more than a quarter of any training set.
REVIEW_RADIUS_DEG = {False: 4.7, True: 12.0}


@dataclass(frozen=True, eq=False)
class Estimate:
    """The light in an image, and how sure greycard is of it.

    Attributes:
        white: (3,) linear RGB of the light in the image's own space, green = 1. For a rendered
            photo, the cast that remains.
        space: The image's space.
        radius_deg: The angle around `white` that holds 90% of the posterior; NaN without one.
        needs_review: Whether a person should look at the result.
        faces: (x, y, width, height) of each face used, in pixels of the upright image.
        notes: Reasons and warnings, in plain words.
        as_shot: (3,) the camera's own light, for raw files.
        posterior: The whole distribution; None for the classic methods.
        basis: What the estimate rests on.
        wanted_uv: (2,) the log chroma of the light that a raw file keeps when it is developed.
        lights: With `mixed=True`, the one, two or three lights of the picture, the largest share first.
            `white` is then the blend of them that falls on the people, or else on the picture as a whole.
        share: For one of `lights`, its part of the whole picture's light.
        shares: (rows, columns, lights) each pixel's share of `lights`, in a small copy of the upright picture.
        count_chances: (3,) with `mixed=True`, the probability of one, two and three lights.
    """

    white: np.ndarray
    space: Space
    radius_deg: float = nan
    needs_review: bool = False
    faces: tuple[Box, ...] = ()
    notes: tuple[Note, ...] = ()
    as_shot: np.ndarray | None = None
    posterior: Posterior | None = None
    basis: Basis = Basis.PICTURE
    wanted_uv: np.ndarray = field(default_factory=lambda: np.zeros(2))
    lights: tuple["Estimate", ...] = ()
    share: float = 1.0
    shares: np.ndarray | None = None
    count_chances: np.ndarray | None = None

    @property
    def light_map(self) -> np.ndarray | None:
        """(rows, columns, 3) `white` for each pixel of a small copy of the picture; None without `mixed=True`."""
        whites = np.array([each.white for each in self.lights], np.float32)
        return None if self.shares is None else self.shares @ whites

    @property
    def removed(self) -> np.ndarray:
        """(3,) the colour that a correction makes neutral: `white`, less what is wanted of it."""
        if not self.wanted_uv.any():
            return self.white
        return white_from_uv(uv_from_white(self.white, self.space) - self.wanted_uv, self.space)

    @property
    def gains(self) -> np.ndarray:
        """(3,) factors on linear RGB that make the light neutral, green = 1."""
        return 1 / self.white

    @property
    def xy(self) -> np.ndarray:
        """(2,) CIE 1931 chromaticity of the light."""
        return xy_from_xyz(self.space.xyz_from_rgb @ self.white)

    @property
    def cct_kelvin(self) -> float:
        return temperature_from_xy(self.xy)[0]

    @property
    def duv(self) -> float:
        """Distance from the black-body locus; positive is green."""
        return temperature_from_xy(self.xy)[1]

    def as_dict(self) -> dict[str, Any]:
        """Return the plain fields, ready for JSON."""
        lights = [{"share": float(each.share), **each._colour()} for each in self.lights]
        return {
            **self._colour(),
            "needs_review": self.needs_review,
            "faces": [list(box) for box in self.faces],
            "notes": [str(note) for note in self.notes],
            "as_shot": None if self.as_shot is None else self.as_shot.tolist(),
        } | ({"lights": lights} if lights else {})

    def _colour(self) -> dict[str, Any]:
        cct_kelvin, duv = temperature_from_xy(self.xy)
        return {
            "white": self.white.tolist(),
            "gains": self.gains.tolist(),
            "xy": self.xy.tolist(),
            "cct_kelvin": cct_kelvin,
            "duv": duv,
            "radius_deg": self.radius_deg if isfinite(self.radius_deg) else None,
        }

    def __repr__(self) -> str:
        red, _, blue = self.white
        return (
            f"Estimate(white=({red:.3f}, 1, {blue:.3f}), cct_kelvin={self.cct_kelvin:.0f}, duv={self.duv:.4f}, "
            f"radius_deg={self.radius_deg:.1f}, needs_review={self.needs_review}, notes={self.notes})"
        )


def credible_radius_deg(posterior: Posterior, white: np.ndarray, space: Space) -> float:
    """Return the angle around `white`, in `space`, that holds 90% of the posterior."""
    lights, probabilities = posterior.support
    angles = angle_deg(white_from_uv(lights, space), white)
    order = np.argsort(angles)
    return float(np.interp(CREDIBLE_MASS, np.cumsum(probabilities[order]), angles[order]))


def summarise(posterior: Posterior, space: Space, light_uv: np.ndarray | None = None) -> Estimate:
    """Describe a posterior in `space`, by `light_uv` or else by its median. All of the light's colour is removed."""
    white = white_from_uv(posterior.median_uv if light_uv is None else light_uv, space)
    radius_deg = credible_radius_deg(posterior, white, space)
    unsure = radius_deg > REVIEW_RADIUS_DEG[space.rendered]
    notes = (Note(Topic.DOUBT, "the picture fits a wide range of lights"),) * unsure
    return Estimate(white, space, radius_deg, unsure, notes=notes, posterior=posterior)
