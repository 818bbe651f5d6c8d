"""The options of `recover` and `recover_photo`: as keywords for callers, and as one checked value for the work."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.spectral.losses import Loss, as_loss
from greycard.spectral.models import GaussianPrior
from greycard.workflows.options import EstimateKeywords, LossName, check_names
from greycard.workflows.spectrum.inputs import ANY_LIGHT, LightsSource, Source


class SpectrumKeywords(TypedDict, total=False):
    """The keywords that `recover` and `recover_photo` share."""

    lights: LightsSource
    weights: Mapping[str, float] | None
    surfaces: Source | GaussianPrior
    chart: Source | None
    noise: ArrayLike
    gain_sd: float | None
    camera: Space | None
    loss: Loss | LossName | None
    credible: float
    wavelengths_nm: ArrayLike | None
    light_dimension: int | None
    surface_dimension: int | None
    samples: int
    rng: np.random.Generator | int


class RecoverKeywords(SpectrumKeywords, total=False):
    """The keywords of `recover`."""

    absolute: bool


class PhotoKeywords(SpectrumKeywords, EstimateKeywords, total=False):
    """The keywords of `recover_photo`."""


@dataclass(frozen=True, eq=False)
class SpectrumOptions:
    """`recover` describes the fields."""

    lights: LightsSource = ANY_LIGHT
    weights: Mapping[str, float] = field(default_factory=dict)
    surfaces: Source | GaussianPrior = "munsell"
    chart: Source | None = None
    noise: ArrayLike = 0.02
    gain_sd: float | None = None
    camera: Space | None = None
    loss: Loss | LossName = "local-mass"
    credible: float = 0.9
    absolute: bool = False
    wavelengths_nm: ArrayLike | None = None
    light_dimension: int | None = None
    surface_dimension: int | None = None
    samples: int = 2048
    rng: np.random.Generator | int = 0

    @classmethod
    def of(cls, keywords: Mapping[str, Any], allowed: Any = RecoverKeywords) -> Self:
        """Check a caller's keywords against the TypedDict `allowed`, and keep those that are fields."""
        check_names(keywords, allowed)
        return cls(
            **{key: value for key, value in keywords.items() if key in cls.__annotations__ and value is not None}
        )

    def __post_init__(self) -> None:
        as_loss(self.loss)
        if not 0 < self.credible < 1:
            raise GreycardError(f"credible must lie between 0 and 1, such as 0.9, not {self.credible}")
        if self.samples < 64:
            raise GreycardError(f"samples must be 64 or more, not {self.samples}")
        if not 0 <= (self.gain_sd or 0) <= 1:
            raise GreycardError(f"the doubt in the gains must be from 0 to 1, such as 0.05, not {self.gain_sd}")
