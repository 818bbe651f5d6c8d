"""From a light and surfaces to sensor responses: Brainard & Freeman (1994), Eq. 1 to 6."""

import numpy as np

from greycard.errors import GreycardError
from greycard.spectral.spectra import Spectra, SpectraLike, shared_grid

_LEAST_SHARE_IN_RANGE = 0.5


def sensor_matrix(sensor: Spectra, wavelengths_nm: np.ndarray) -> np.ndarray:
    """Return R, the (sensors, bands) matrix that integrates a spectrum on this grid against each channel.

    What a channel sees beyond the grid is counted at the grid's ends.
    """
    own_nm = sensor.wavelengths_nm
    weighted = sensor.curves * np.gradient(own_nm)
    impulses = Spectra(wavelengths_nm, np.eye(len(wavelengths_nm)))
    seen = np.abs(weighted)
    inside = seen[:, (own_nm >= wavelengths_nm[0]) & (own_nm <= wavelengths_nm[-1])].sum(axis=1)
    for channel in np.flatnonzero(inside <= _LEAST_SHARE_IN_RANGE * seen.sum(axis=1)):
        name = sensor.names[channel] if sensor.names else channel + 1
        if not seen[channel].any():
            raise GreycardError(f"channel {name} of the sensor is zero at every wavelength")
        raise GreycardError(
            f"the wavelength ranges do not overlap enough: channel {name} of the sensor ({sensor.span}) lies mostly "
            f"outside {impulses.span}, which the lights and surfaces cover"
        )
    return weighted @ impulses.resample(own_nm).values.T


def rendering_matrix(sensors: np.ndarray, fixed: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return M of Eq. 5, which turns one side's weights into responses while the other side is fixed.

    Args:
        sensors: (sensors, bands) R, from `sensor_matrix`.
        fixed: (..., bands) lights, for M(w_e), or surfaces, for M(w_s).
        basis: (dimension, bands) the basis functions of the other side.

    Returns:
        (..., sensors, dimension). Eq. 6 repeats these along a diagonal, or stacks them.
    """
    products = (sensors[:, None] * basis).reshape(-1, basis.shape[1])
    return (fixed @ products.T).reshape(*fixed.shape[:-1], len(sensors), len(basis))


def render(light: SpectraLike, surfaces: SpectraLike, sensor: SpectraLike) -> np.ndarray:
    """Return the (lights..., surfaces..., sensors) responses of Eq. 1, over the range that light and surfaces share."""
    light, surfaces, sensor = map(Spectra.from_colour, (light, surfaces, sensor))
    grid_nm = shared_grid(light, surfaces)
    responses = rendering_matrix(
        sensor_matrix(sensor, grid_nm), light.resample(grid_nm).values, surfaces.resample(grid_nm).curves
    )
    return responses.mT.reshape(*light.values.shape[:-1], *surfaces.values.shape[:-1], -1)
