"""Linear models of spectra, and Gaussian priors on their weights: Brainard & Freeman (1994), Eq. 12 and 13."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError
from greycard.spectral.spectra import Spectra, SpectraLike

_MOST_DRAWS = 200


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Spectra as weighted sums of (dimension, bands) basis functions."""

    basis: Spectra

    @classmethod
    def fit(cls, spectra: SpectraLike, dimension: int) -> "LinearModel":
        """Return the principal components about zero: the model of least squared error."""
        spectra = Spectra.from_colour(spectra)
        _, sizes, components = np.linalg.svd(spectra.curves, full_matrices=False)
        rank = int((sizes > 1e-7 * sizes[0]).sum())
        if not 1 <= dimension <= rank:
            raise GreycardError(f"these spectra support 1 to {rank} basis functions, not {dimension}")
        signs = np.where(components[:dimension].sum(axis=1, keepdims=True) < 0, -1, 1)
        return cls(Spectra(spectra.wavelengths_nm, components[:dimension] * signs))

    @property
    def dimension(self) -> int:
        return len(self.basis.curves)

    def weights(self, spectra: SpectraLike) -> np.ndarray:
        """Return the (..., dimension) weights that fit each spectrum best."""
        return Spectra.from_colour(spectra).resample(self.basis.wavelengths_nm).values @ np.linalg.pinv(
            self.basis.curves
        )

    def spectra(self, weights: ArrayLike) -> Spectra:
        """Return the spectra with these (..., dimension) weights."""
        return Spectra(self.basis.wavelengths_nm, np.asarray(weights) @ self.basis.curves)


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """A normal distribution on the weights of a linear model.

    Attributes:
        model: The linear model, B.
        mean: (dimension,) u.
        covariance: (dimension, dimension) K.
        residual_sd: How far real spectra lie from the model at each wavelength; it widens credible bands.
    """

    model: LinearModel
    mean: np.ndarray
    covariance: np.ndarray
    residual_sd: Spectra | None = None

    def __post_init__(self) -> None:
        size = self.model.dimension
        for name, shape in (("mean", (size,)), ("covariance", (size, size))):
            array = np.array(getattr(self, name), dtype=np.float64)
            if array.shape != shape or not np.isfinite(array).all():
                raise GreycardError(f"the prior's {name} must have shape {shape} and no NaN; it has {array.shape}")
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        variances = np.linalg.eigvalsh(self.covariance)
        if np.abs(self.covariance - self.covariance.T).max() > 1e-8 * np.abs(variances).max():
            raise GreycardError("the prior's covariance is not symmetric")
        if variances[0] <= max(1e-13 * variances[-1], 1e-24 * (self.mean @ self.mean)):
            raise GreycardError(
                f"the prior's covariance is singular: the spectra vary in fewer than {size} ways, "
                "so give more varied spectra or fewer basis functions"
            )

    @classmethod
    def fit(cls, spectra: SpectraLike, model: LinearModel | int = 3, *, diagonal: bool = False) -> "GaussianPrior":
        """Fit to a set of spectra, in a given model or in so many principal components.

        `diagonal` drops the correlations between weights, as the paper does for surfaces.
        """
        spectra = Spectra.from_colour(spectra)
        if len(spectra.curves) < 2:
            raise GreycardError("the prior's covariance is singular: it takes more than one spectrum to fit one")
        model = model if isinstance(model, LinearModel) else LinearModel.fit(spectra, model)
        spectra = spectra.resample(model.basis.wavelengths_nm)
        weights = model.weights(spectra).reshape(-1, model.dimension)
        covariance = np.atleast_2d(np.cov(weights.T))
        residual_sd = np.sqrt(((spectra.curves - weights @ model.basis.curves) ** 2).mean(axis=0))
        return cls(
            model,
            weights.mean(axis=0),
            np.diag(np.diag(covariance)) if diagonal else covariance,
            Spectra(spectra.wavelengths_nm, residual_sd),
        )

    @property
    def wavelengths_nm(self) -> np.ndarray:
        return self.model.basis.wavelengths_nm

    @cached_property
    def frame(self) -> np.ndarray:
        """(1 + dimension, bands) the mean spectrum, then curves whose weights are independent and standard normal."""
        return np.vstack([self.mean, np.linalg.cholesky(self.covariance).T]) @ self.model.basis.curves

    def resample(self, wavelengths_nm: ArrayLike) -> "GaussianPrior":
        """Return the same prior on another grid."""
        basis = self.model.basis.resample(wavelengths_nm)
        if basis is self.model.basis:
            return self
        residual_sd = self.residual_sd and self.residual_sd.resample(wavelengths_nm)
        return replace(self, model=LinearModel(basis), residual_sd=residual_sd)

    def sample(self, count: int, rng: "np.random.Generator", *, highest: float = np.inf) -> Spectra:
        """Draw (count, bands) physically possible spectra: none below 0, or above `highest` (1 for surfaces)."""
        kept = np.empty((0, len(self.wavelengths_nm)))
        for _ in range(_MOST_DRAWS):
            drawn = self.frame[0] + rng.standard_normal((2 * count + 16, self.model.dimension)) @ self.frame[1:]
            kept = np.vstack([kept, drawn[(drawn.min(axis=1) >= 0) & (drawn.max(axis=1) <= highest)]])
            if len(kept) >= count:
                return Spectra(self.wavelengths_nm, kept[:count])
        raise GreycardError(f"nearly all spectra of this prior fall outside 0 to {highest:g}")
