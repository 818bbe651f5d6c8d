"""What lighting people ask of a light: its colour temperature, and how well it renders colours."""

import warnings
from typing import NamedTuple

import numpy as np

from greycard.colorimetry.spaces import xy_from_xyz
from greycard.colorimetry.temperature import temperature_from_xy
from greycard.spectral import builtin
from greycard.spectral.rendering import sensor_matrix
from greycard.spectral.spectra import Spectra, colour_science


class Interval(NamedTuple):
    """A posterior's median, and the limits of a credible interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: np.ndarray, credible: float) -> "Interval":
        """Summarise equally likely samples. Weibull's positions keep the interval's share right when they are few."""
        return cls(*np.quantile(samples, [0.5, (1 - credible) / 2, (1 + credible) / 2], method="weibull").tolist())


def temperatures(lights: Spectra) -> np.ndarray:
    """Return the (2, count) correlated colour temperature in kelvin, and Duv."""
    xyz = lights.curves @ sensor_matrix(builtin.sensor("cie-1931"), lights.wavelengths_nm).T
    return np.array([temperature_from_xy(xy) for xy in xy_from_xyz(xyz)]).T


def rendering_indices(lights: Spectra) -> np.ndarray:
    """Return the (3, count) CRI Ra of CIE 13.3, and Rf and Rg of ANSI/IES TM-30-18."""
    colour, indices = colour_science("giving CRI and TM-30"), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each change of grid.
        for curve in lights.resample(np.arange(380, 781, 5)).curves:
            light = colour.SpectralDistribution(curve, np.arange(380, 781, 5))
            tm30 = colour.colour_fidelity_index(light, additional_data=True, method="ANSI/IES TM-30-18")
            indices.append([colour.colour_rendering_index(light), tm30.R_f, tm30.R_g])
    return np.array(indices).T
