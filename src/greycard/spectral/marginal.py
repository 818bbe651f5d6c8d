"""The likelihood of a light with the surfaces integrated out: Brainard & Freeman (1994), Eq. 18 to 23."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError
from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import rendering_matrix, sensor_matrix
from greycard.spectral.spectra import Spectra, SpectraLike

_MOST_CELLS = 1 << 22  # Numbers in the working matrices at once.
_LEAST_COLOUR_SPREAD = 0.015

# From (models, size, N) weights of lights and (models, sensors, N) gains of the channels to (models, N) logs.
Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Likelihood(Protocol):
    """Evidence about a light's spectrum."""

    def over(self, bases: np.ndarray) -> Evaluate:
        """Return the log-likelihood of lights in (models, size, bands) bases."""


@dataclass(frozen=True, eq=False)
class Patches:
    """All that Eq. 23 needs to know about the responses, however many there are.

    Attributes:
        count: The number of patches.
        mean: (sensors,) their mean response.
        scatter_root: (sensors, at most sensors) a matrix S with S Sᵀ their covariance.
    """

    count: int
    mean: np.ndarray
    scatter_root: np.ndarray

    @property
    def are_one_colour(self) -> bool:
        """Whether several patches differ in little but brightness, as independent surfaces would not."""
        if self.count < 4 or len(self.mean) < 2:
            return False
        sizes = np.linalg.svd(np.column_stack([self.mean, self.scatter_root]), compute_uv=False)
        return bool(sizes[1] < _LEAST_COLOUR_SPREAD * sizes[0])

    @classmethod
    def of(cls, responses: np.ndarray) -> "Patches":
        mean = responses.mean(axis=0)
        return cls(
            len(responses), mean, np.asarray(np.linalg.qr(responses - mean, mode="r")).T / np.sqrt(len(responses))
        )


@dataclass(frozen=True, eq=False)
class Marginal:
    """Σ_j log N(r_j; M u_s, M K_s Mᵀ + K_n), which is Eq. 23 without the light's prior.

    As one Gaussian over the responses, it needs neither a least-squares solve nor the misprinted
    Eq. 22, and it holds for any number of basis functions and for unequal noise.

    Attributes:
        patches: The responses.
        sensors: (sensors, bands) R.
        surfaces: The prior on each surface, on the grid of `sensors`.
        noise_sd: (sensors,) in the units of the responses.
        at_best_surfaces: Maximise over the surfaces instead, which gives Eq. 17 up to a constant.
    """

    patches: Patches
    sensors: np.ndarray
    surfaces: GaussianPrior
    noise_sd: np.ndarray
    at_best_surfaces: bool = False

    def __post_init__(self) -> None:
        if self.noise_sd.all():
            return
        if np.linalg.matrix_rank(self.sensors @ self.surfaces.frame[1:].T) < len(self.sensors):
            raise GreycardError(
                f"the responses' covariance is singular: without noise, {len(self.sensors)} channels "
                "must differ from each other and need as many basis functions for the surfaces"
            )

    def over(self, bases: np.ndarray) -> Evaluate:
        (models, size, _), channels = bases.shape, len(self.sensors)
        rendering = rendering_matrix(self.sensors, bases, self.surfaces.frame)
        means, spreads = rendering[..., 0].mT, rendering[..., 1:].reshape(models, size * channels, -1)
        # The covariance is a quadratic form in the light's weights, whatever the surfaces' dimension.
        forms = (spreads @ spreads.mT).reshape(models, size, channels, size, channels)
        forms = forms.transpose(0, 2, 4, 1, 3).reshape(models, channels**2, size**2)
        noise = np.diag(self.noise_sd**2)[..., None]

        @np.errstate(all="ignore")  # Absurdly bright candidates drown the noise in rounding; they get no probability.
        def evaluate(weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
            products = (weights[:, :, None] * weights[:, None]).reshape(models, size**2, -1)
            covariance = (forms @ products).reshape(models, channels, channels, -1) + noise
            # The gains multiply to 1, so dividing the responses by them changes no volume.
            residual = self.patches.mean[:, None] / gains - means @ weights
            scatter_root = self.patches.scatter_root[..., None] / gains[:, :, None]
            distance, log_determinant = _distance_and_log_determinant(covariance, residual, scatter_root)
            normaliser = 0 if self.at_best_surfaces else log_determinant + channels * np.log(2 * np.pi)
            logs = -0.5 * self.patches.count * (distance + normaliser)
            return np.where(np.isfinite(log_determinant + logs), logs, -np.inf)

        def in_chunks(weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
            step = max(_MOST_CELLS // (models * (3 * channels**2 + size**2)), 1)
            chunks = (np.s_[..., at : at + step] for at in range(0, weights.shape[-1], step))
            return np.hstack([evaluate(weights[chunk], gains[chunk]) for chunk in chunks])

        return in_chunks

    def misfit(self, light: np.ndarray, gains: np.ndarray) -> float:
        """Return the RMS distance, in SDs, of the responses from what a (bands,) light leads one to expect."""
        logs = replace(self, at_best_surfaces=True).over(light[None, None])(np.ones((1, 1, 1)), gains[None, :, None])
        return float(np.sqrt(-2 * logs.item() / (self.patches.count * len(self.sensors))))


def _distance_and_log_determinant(
    covariance: np.ndarray, residual: np.ndarray, scatter_root: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the patches' mean squared Mahalanobis distance, and log det, of (models, S, S, N) covariances.

    Elimination across all candidates at once is ten times as fast as LAPACK on each small matrix.
    """
    models, channels, count = residual.shape
    system = np.empty((models, channels, channels + 1 + scatter_root.shape[2], count))
    system[:, :, :channels], system[:, :, channels] = covariance, residual
    system[:, :, channels + 1 :] = scatter_root
    distance, log_determinant = np.zeros((2, models, count))
    for index in range(channels):
        pivot, row = system[:, index, index], system[:, index, index + 1 :]
        below = channels - index - 1
        distance += np.einsum("mkn,mkn->mn", row[:, below:], row[:, below:]) / pivot
        log_determinant += np.log(pivot)
        system[:, index + 1 :, index + 1 :] -= (row[:, :below] / pivot[:, None])[:, :, None] * row[:, None]
    return distance, log_determinant


def checked_responses(responses: ArrayLike, sensor: Spectra) -> np.ndarray:
    """Return (patches, sensors) floats, or say what is wrong with them."""
    try:
        array = np.atleast_2d(np.asarray(responses, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise GreycardError(f"responses must be a (patches, channels) array of numbers: {error}") from error
    channels = len(sensor.curves)
    if array.ndim != 2 or not array.size:
        raise GreycardError(f"responses must have shape (patches, {channels}), not {np.shape(responses)}")
    if array.shape[1] != channels:
        raise GreycardError(f"the responses have {array.shape[1]} channels, but the sensor has {channels}")
    if not np.isfinite(array).all():
        patch, channel = np.argwhere(~np.isfinite(array))[0]
        raise GreycardError(f"the responses hold NaN or infinity, first at patch {patch + 1}, channel {channel + 1}")
    if not array.sum() > 0:
        raise GreycardError("the responses hold no light: they are zero or mostly negative")
    return array


def log_posterior(
    weights: ArrayLike,
    responses: ArrayLike | Patches,
    *,
    sensor: SpectraLike,
    lights: GaussianPrior,
    surfaces: GaussianPrior,
    noise_sd: ArrayLike,
) -> np.ndarray:
    """Return log p(w_e, r) for (..., dimension) candidate weights: Eq. 23, up to a constant.

    Lights with negative power get minus infinity. `noise_sd` is in the units of the responses, one
    value or one a channel. With `Patches` for responses, the cost does not depend on their number.
    """
    sensor = Spectra.from_colour(sensor)
    patches = responses if isinstance(responses, Patches) else Patches.of(checked_responses(responses, sensor))
    grid_nm, basis = lights.wavelengths_nm, lights.model.basis.curves
    candidates = np.asarray(weights, dtype=np.float64)
    if candidates.shape[-1:] != (len(basis),):
        raise GreycardError(f"the lights' model has {len(basis)} weights, but the candidates have {candidates.shape}")
    flat, sensors = candidates.reshape(-1, len(basis)), sensor_matrix(sensor, grid_nm)
    marginal = Marginal(patches, sensors, surfaces.resample(grid_nm), per_channel(noise_sd, len(sensors)))
    offsets = flat - lights.mean
    distance = np.vecdot(offsets @ np.linalg.inv(lights.covariance), offsets)
    log_prior = -0.5 * (distance + np.linalg.slogdet(2 * np.pi * lights.covariance).logabsdet)
    log_joint = log_prior + marginal.over(basis[None])(flat.T[None], np.ones((1, 1, len(flat))))[0]
    return np.where((flat @ basis).min(axis=1) < 0, -np.inf, log_joint).reshape(candidates.shape[:-1])


def per_channel(noise: ArrayLike, channels: int) -> np.ndarray:
    """Return a noise level for each channel."""
    array = np.asarray(noise, dtype=np.float64)
    if array.shape not in ((), (channels,)) or not (np.isfinite(array) & (array >= 0)).all():
        raise GreycardError(f"noise must be 0 or more, as one number or one for each of {channels} channels: {array}")
    return np.broadcast_to(array, channels)
