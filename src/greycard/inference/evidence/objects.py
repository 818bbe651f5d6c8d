"""Known objects as evidence for the light. Each class here maps (..., 2) lights to log-likelihoods."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greycard import data
from greycard.colorimetry.spaces import Space
from greycard.inference.evidence.appearance import Appearance, appearance, chroma_of, sensitivities_of
from greycard.inference.posterior import mahalanobis_sq
from greycard.spectral.objects import ObjectPrior, builtin_prior

_DEGREES_OF_FREEDOM = 8
# What a supposed object may be instead: something colourless, such as a statue or a print, or anything at all.
_OTHER_SHARES = np.array([0.02, 0.04])
_OTHER_SCALES = np.multiply.outer(np.square([0.08, 0.35]), np.eye(2))
_PAINT_DENSITY = 0.15  # Paint and coloured spotlights may have any colour. This bounds what one object can prove.
_SHARED_ERROR_WITHOUT_CURVE = 0.4
# How far a light may lie from where the space puts it.
_MATRIX_ERROR_SD, _NO_MATRIX_ERROR_SD, _RENDERED_ERROR_SD = 0.05, 0.15, 0.4
_SKY_IN_PHOTO_SD = 0.08
_SKY_NOT_THE_LIGHT = 0.1


def student_density(uv: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return (N, K) Student-t densities at (N, 2) points, given (K, 2) centres and (K, 2, 2) scale matrices."""
    distances_sq, areas = mahalanobis_sq(uv, centres, scales)
    return (np.exp(np.log(1 + distances_sq / _DEGREES_OF_FREEDOM) * (-1 - _DEGREES_OF_FREEDOM / 2)) / areas).T


@dataclass(frozen=True, eq=False)
class ObjectEvidence:
    """Reflecting objects of one kind. Each counts once, with its group (a skin's tone) unknown and summed over.

    Attributes:
        kind: A built-in prior's name, or a prior.
        colours: (objects, 2) reference log chroma as seen.
        space: The photo's space.
        weight: The share of the evidence to count.
        light: (bands,) the light's spectrum, where it is taken as known.
        levels: Each object's `Colour.level`, or one for all.
    """

    kind: str | ObjectPrior
    colours: np.ndarray
    space: Space
    weight: float = 1.0
    light: np.ndarray | None = None
    levels: np.ndarray | float = 0.0

    def under(self, light: np.ndarray) -> "ObjectEvidence":
        return replace(self, light=light)

    def densities(self, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (N, objects) density of each colour at (N, 2) lights: if it is of this kind, and if it is not."""
        count, looks = len(self.colours), self._appearance
        offsets, covariances = looks.at_levels(np.full(count, self.levels))
        centres = (self.colours[:, None] - offsets).reshape(-1, 2)
        groups = student_density(uv + uv @ looks.slope, centres, covariances.reshape(-1, 2, 2))
        others = student_density(
            uv, self.colours.repeat(len(_OTHER_SHARES), axis=0), np.vstack([_OTHER_SCALES] * count)
        )
        shares = (1 - _OTHER_SHARES.sum()) * looks.shares
        return (
            (shares @ groups.T.reshape(count, -1, len(uv))).T,
            (_OTHER_SHARES @ others.T.reshape(count, -1, len(uv))).T + _PAINT_DENSITY,
        )

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        # Objects in one photo share their errors: the lamp, the camera and the tone curve.
        shared = data.load("skin")["shared-error"] if self.space.rendered else _SHARED_ERROR_WITHOUT_CURVE
        weight = self.weight / (1 + shared * (len(self.colours) - 1))
        return weight * np.log(np.add(*self.densities(uv.reshape(-1, 2)))).sum(axis=1).reshape(uv.shape[:-1])

    @cached_property
    def _appearance(self) -> Appearance:
        return appearance(builtin_prior(self.kind) if isinstance(self.kind, str) else self.kind, self.space, self.light)


@dataclass(frozen=True, eq=False)
class SkyEvidence:
    """The sky emits: its colour does not follow the light's. It shows that the light is daylight, and, as both are
    shifted by the camera's matrix error or its earlier balance, where daylight lies in this photo."""

    centres: np.ndarray
    scales: np.ndarray
    shares: np.ndarray
    weight: float

    @classmethod
    def seen(cls, colour: np.ndarray, space: Space, weight: float = 1.0) -> "SkyEvidence":
        """Take the (2,) reference log chroma of the sky."""
        sky, daylight = (
            chroma_of(builtin_prior(name).samples, sensitivities_of(space)) for name in ("sky", "daylight")
        )
        unknown_sd = _NO_MATRIX_ERROR_SD if space.rgb_from_xyz is None else _MATRIX_ERROR_SD
        shift = (_RENDERED_ERROR_SD if space.rendered else unknown_sd) ** 2 * np.eye(2)
        spread = np.array([np.cov(group.T, bias=True) for group in sky]) + _SKY_IN_PHOTO_SD**2 * np.eye(2)
        means, daylight = sky.mean(axis=1), daylight.reshape(-1, 2)
        gain = shift @ np.linalg.inv(shift + spread)
        shares = student_density(colour[None], means, shift + spread)[0]
        centres = daylight.mean(axis=0) + np.einsum("gij,gj->gi", gain, colour - means)
        return cls(centres, np.cov(daylight.T) + gain @ spread, shares / shares.sum(), weight)

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        density = student_density(uv.reshape(-1, 2), self.centres, self.scales) @ self.shares
        return self.weight * np.log(density + _SKY_NOT_THE_LIGHT).reshape(uv.shape[:-1])
