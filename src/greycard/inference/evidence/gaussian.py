"""Brainard and Freeman's own estimator, for photos: Gaussian surfaces under the bilinear model.

Surfaces are the Munsell papers in three basis functions, and each node of the grid is the light in
the CIE's daylight model that has its colour.
"""

from functools import cache

import numpy as np

from greycard.colorimetry.chroma import rgb_from_uv, uv_from_rgb
from greycard.colorimetry.spaces import REFERENCE_FROM_XYZ, Space
from greycard.inference.posterior import RAW_GRID, RENDERED_GRID, Grid, Posterior, Table
from greycard.spectral import builtin
from greycard.spectral.models import GaussianPrior
from greycard.spectral.rendering import rendering_matrix, sensor_matrix

# Neighbouring pixels show the same surface, so a photo counts as few patches. With these two
# values, the 90% radius holds on the training photos.
_PATCHES = 4
_NOISE = 0.2
_CAST_SD = 0.2  # Of a rendered photo, in log chroma.


def gaussian_posterior(linear: np.ndarray, space: Space, hidden: np.ndarray | None = None) -> Posterior:
    """Return Eq. 23 for a thumbnail in `space`, with each light at its most likely intensity."""
    linear = linear if hidden is None else linear * ~hidden[..., None]
    grid = RENDERED_GRID if space.rendered else RAW_GRID
    prior, precision, pull, constant = _model(grid)
    pixels = linear.reshape(-1, 3).astype(np.float64)
    pixels = pixels[pixels.any(axis=1)] @ space.reference_from_rgb.T
    if not len(pixels):
        return Posterior(prior)
    pixels /= np.abs(pixels).mean()
    # The best gain on the pixels is the root of a quadratic.
    squares, cross = precision @ (pixels.T @ pixels).ravel() / len(pixels), pull @ pixels.mean(axis=0)
    gain = (cross + np.sqrt(cross**2 + 12 * squares)) / (2 * squares)
    logs = _PATCHES * (3 * np.log(gain) - gain**2 * squares / 2 + gain * cross + constant)
    return Posterior(prior, (Table(grid, (logs - logs.max()).astype(np.float32)),))


@cache
def _model(grid: Grid) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
    """Return the prior and, at each node, C⁻¹ flattened, C⁻¹ μ, and the terms that no photo changes."""
    surfaces = GaussianPrior.fit(builtin.surfaces("munsell"), 3, diagonal=True)
    grid_nm = surfaces.wavelengths_nm
    sensors = REFERENCE_FROM_XYZ @ sensor_matrix(builtin.sensor("cie-1931"), grid_nm)
    basis = builtin.daylight_basis().resample(grid_nm).values
    lights = rgb_from_uv(grid.nodes) @ np.linalg.solve(basis @ sensors.T, basis)
    rendering = rendering_matrix(sensors, lights, surfaces.frame)
    mean, spread = rendering[..., 0], rendering[..., 1:]
    covariance = spread @ spread.mT + (_NOISE * mean[..., None]) ** 2 * np.eye(3)
    precision = np.linalg.inv(covariance)
    pull = np.vecdot(precision, mean[..., None, :])
    constant = -0.5 * (np.vecdot(pull, mean) + np.linalg.slogdet(covariance).logabsdet)

    if grid is RENDERED_GRID:
        offsets, scatter = grid.nodes, _CAST_SD**2 * np.eye(2)
    else:
        lamps = [uv_from_rgb(builtin.family(name).resample(grid_nm).values @ sensors.T) for name in builtin.FAMILIES]
        weights = np.concatenate([np.full(len(family), 1 / len(family)) for family in lamps])
        offsets = grid.nodes - np.average(np.vstack(lamps), axis=0, weights=weights)
        scatter = np.cov(np.vstack(lamps).T, aweights=weights)
    log_prior = -0.5 * np.vecdot(offsets @ np.linalg.inv(scatter), offsets)
    return Table(grid, log_prior.astype(np.float32)), precision.reshape(grid.size, grid.size, 9), pull, constant
