"""The two estimators that Brainard & Freeman (1994) compare with theirs."""

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError
from greycard.spectral.marginal import checked_responses
from greycard.spectral.models import LinearModel
from greycard.spectral.rendering import rendering_matrix, sensor_matrix
from greycard.spectral.spectra import Spectra, SpectraLike


def grey_world(responses: ArrayLike, *, sensor: SpectraLike, lights: LinearModel, mean_surface: SpectraLike) -> Spectra:
    """Return the light under which the mean surface gives the mean response (Buchsbaum 1980).

    Several curves as `mean_surface` are averaged.
    """
    sensor = Spectra.from_colour(sensor)
    observed, grid_nm = checked_responses(responses, sensor), lights.basis.wavelengths_nm
    _check_dimension(lights, observed.shape[1], "grey world")
    surface = Spectra.from_colour(mean_surface).resample(grid_nm).curves.mean(axis=0)
    rendering = rendering_matrix(sensor_matrix(sensor, grid_nm), surface, lights.basis.curves)
    return lights.spectra(np.linalg.lstsq(rendering, observed.mean(axis=0))[0])


def subspace(responses: ArrayLike, *, sensor: SpectraLike, lights: LinearModel, surfaces: LinearModel) -> Spectra:
    """Return the light, of unit norm, that puts the surfaces in the responses' subspace (Maloney and Wandell 1986).

    The method uses the first `sensors - 1` basis functions of `surfaces`.
    """
    sensor = Spectra.from_colour(sensor)
    observed, grid_nm = checked_responses(responses, sensor), lights.basis.wavelengths_nm
    channels = observed.shape[1]
    _check_dimension(lights, channels, "the subspace method")
    basis = surfaces.basis.resample(grid_nm).curves[: channels - 1]
    if not len(basis) or np.linalg.matrix_rank(observed) < len(basis):
        raise GreycardError(
            f"too few patches for the subspace method: it needs {max(len(basis), 1)} of different colours "
            f"and at least 2 channels, but has {np.linalg.matrix_rank(observed)} and {channels}"
        )
    normals = np.linalg.svd(np.linalg.qr(observed, mode="r")).Vh[len(basis) :]
    # Under the true light, each surface basis function gives a response at right angles to the normals.
    constraints = normals @ rendering_matrix(sensor_matrix(sensor, grid_nm), basis, lights.basis.curves)
    light = np.linalg.svd(constraints.reshape(-1, lights.dimension)).Vh[-1] @ lights.basis.curves
    return Spectra(grid_nm, light / np.copysign(np.linalg.norm(light), light.sum()))


def _check_dimension(lights: LinearModel, channels: int, method: str) -> None:
    if lights.dimension > channels:
        raise GreycardError(f"{method} cannot find {lights.dimension} weights of the light from {channels} channels")


def relative_error(estimate: SpectraLike, truth: SpectraLike, *, scaled: bool = True) -> np.ndarray:
    """Return ‖e − ê‖ / ‖e‖, whose square is Eq. 24. `scaled` first fits the estimate's intensity to the truth."""
    estimate, truth = Spectra.from_colour(estimate), Spectra.from_colour(truth)
    guess, light = estimate.values, truth.resample(estimate.wavelengths_nm).values
    if scaled:
        guess = guess * (np.vecdot(guess, light) / np.vecdot(guess, guess))[..., None]
    return np.linalg.norm(light - guess, axis=-1) / np.linalg.norm(light, axis=-1)
