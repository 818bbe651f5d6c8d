"""What greycard says about a light."""

from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import numpy as np

from greycard.colorimetry.angles import angle_deg
from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import Space, xy_from_xyz
from greycard.colorimetry.temperature import temperature_from_xy
from greycard.inference.posterior import Posterior

CREDIBLE_MASS = 0.9
# By whether the photo is rendered: the same doubt spans a wider angle in sRGB than on a sensor.
# The first is the least radius that flags no more than a quarter of any training set.
REVIEW_RADIUS_DEG = {False: 4.7, True: 12.0}
_CAUTION = 0.35
_INVISIBLE_CAST = 0.003  # Under half an 8-bit level at middle grey. Without it, a good photo keeps every pixel.

Box = tuple[int, int, int, int]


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
    """

    white: np.ndarray
    space: Space
    radius_deg: float = nan
    needs_review: bool = False
    faces: tuple[Box, ...] = ()
    notes: tuple[str, ...] = ()
    as_shot: np.ndarray | None = None
    posterior: Posterior | None = None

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
        cct_kelvin, duv = temperature_from_xy(self.xy)
        return {
            "white": self.white.tolist(),
            "gains": self.gains.tolist(),
            "xy": self.xy.tolist(),
            "cct_kelvin": cct_kelvin,
            "duv": duv,
            "radius_deg": self.radius_deg if isfinite(self.radius_deg) else None,
            "needs_review": self.needs_review,
            "faces": [list(box) for box in self.faces],
            "notes": list(self.notes),
            "as_shot": None if self.as_shot is None else self.as_shot.tolist(),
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


def _cautious_uv(posterior: Posterior) -> np.ndarray:
    """Return the median, drawn towards "no cast" as far as the doubt rivals the cast itself.

    To spoil a good photo is worse than to leave a faint cast in a bad one.
    """
    median = posterior.median_uv
    cast = median * (median @ median) / (median @ median + _CAUTION * np.trace(posterior.covariance_uv) + 1e-12)
    return cast if np.hypot(*cast) > _INVISIBLE_CAST else np.zeros(2)


def summarise(
    posterior: Posterior,
    space: Space,
    *,
    white: np.ndarray | None = None,
    faces: tuple[Box, ...] = (),
    notes: tuple[str, ...] = (),
    as_shot: np.ndarray | None = None,
) -> Estimate:
    """Turn a posterior into an estimate in `space`; `white` overrides the default choice of light."""
    blind = not posterior.evidence
    if blind:
        kept = np.ones(3) if space.rendered else as_shot
        action = "a typical light is assumed" if kept is None else "its balance is left as it was"
        notes += (f"the picture is one colour, black or too small to show the light, so {action}",)
        white = kept if white is None else white
    if white is None:
        white = white_from_uv(_cautious_uv(posterior) if space.rendered else posterior.median_uv, space)
    radius_deg = credible_radius_deg(posterior, white, space)
    unsure = radius_deg > REVIEW_RADIUS_DEG[space.rendered]
    if unsure and not blind:
        caution = ", so the correction is a cautious one" if space.rendered else ""
        notes += (f"the picture fits a wide range of lights{caution}",)
    return Estimate(white, space, radius_deg, unsure or blind, faces, notes, as_shot, posterior)
