"""A camera's measured spectral sensitivities, and the matrix that they imply."""

from os import PathLike

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ
from greycard.errors import FileError, GreycardError
from greycard.files.spectra import read_spectra
from greycard.spectral import builtin
from greycard.spectral.rendering import render
from greycard.spectral.spectra import Spectra


def read_sensitivities(path: str | PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return `camera_from_xyz`, and the (bands, 4) wavelengths in nm with R, G and B."""
    spectra = read_spectra(path)
    try:
        camera = as_rgb(spectra)
        return camera_from_xyz(camera), np.column_stack([camera.wavelengths_nm, camera.values.T])
    except GreycardError as error:
        raise FileError(path, str(error)) from error


def as_rgb(sensor: Spectra) -> Spectra:
    """Return three channels in the order R, G, B, if their names give one."""
    if len(sensor.curves) != 3:
        raise GreycardError(f"a camera needs 3 channels, R, G and B, not {len(sensor.curves)}")
    initials = [name[:1].lower() for name in sensor.names]
    return sensor[[initials.index(letter) for letter in "rgb"]] if set(initials) == set("rgb") else sensor


def camera_from_xyz(camera: Spectra) -> np.ndarray:
    """Return the matrix that fits the Munsell papers under D65 best, and maps D65 itself exactly, with green = 1."""
    daylight, papers = builtin.light("D65"), builtin.surfaces("munsell")
    surfaces = Spectra(papers.wavelengths_nm, [np.ones_like(papers.wavelengths_nm), *papers.values])
    rgb, xyz = (render(daylight, surfaces, sensor) for sensor in (camera, builtin.sensor("cie-1931")))
    if (rgb[0] <= 0).any():
        raise GreycardError("a channel gives no positive response to daylight")
    rgb, xyz = rgb / rgb[0, 1], xyz / xyz[0] * D65_XYZ
    weights = np.concatenate([[1e4], xyz[1:, 1] ** -0.5])[:, None]  # So that dark papers count too.
    return np.linalg.lstsq(xyz * weights, rgb * weights)[0].T
