"""A camera's measured spectral sensitivities, and the matrix that they imply."""

from dataclasses import replace
from os import PathLike

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ
from greycard.errors import GreycardError
from greycard.files.blame import blamed
from greycard.files.spectra import read_spectra
from greycard.files.tables.channels import RGB, channel_order, usual_names
from greycard.spectral import builtin
from greycard.spectral.rendering import render
from greycard.spectral.spectra import Spectra


def read_sensitivities(path: str | PathLike[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return `camera_from_xyz`, and the (bands, 4) wavelengths in nm with R, G and B."""
    with blamed(path):
        camera = as_rgb(read_spectra(path))
        return camera_from_xyz(camera), np.column_stack([camera.wavelengths_nm, camera.values.T])


def as_rgb(sensor: Spectra) -> Spectra:
    """Return three channels in the order R, G, B. Without such names, they must be in that order already."""
    if len(sensor.curves) != 3:
        raise GreycardError(f"a camera needs 3 channels, R, G and B, not {len(sensor.curves)}")
    ordered = sensor[channel_order(sensor.names or [""] * 3, RGB)]
    red_nm, _, blue_nm = ordered.wavelengths_nm[ordered.curves.argmax(axis=1)]
    if usual_names(sensor.names) != RGB and red_nm < blue_nm:
        raise GreycardError("the first channel is bluer than the last: name the columns R, G and B")
    return replace(ordered, names=RGB)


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
