"""Choosing the correction for a photo: from its own estimate, or from a light that the user gives."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.adaptation import adjusted_white
from greycard.colorimetry.chroma import as_white, uv_from_white, white_from_uv
from greycard.colorimetry.correction import Correction
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.errors import GreycardError
from greycard.inference.estimate import Estimate
from greycard.workflows.estimate import estimate

Light: TypeAlias = Estimate | ArrayLike | None


def light_of(photo: Photo, light: Light = None, **as_estimate: Any) -> Estimate:
    """Return the light to remove from `photo`, in the photo's own space.

    `light` is None to estimate it, an `Estimate` (of any image), linear RGB, or a temperature in kelvin.
    """
    if light is None:
        return estimate(photo, **as_estimate)
    if isinstance(light, Estimate):
        white = white_from_uv(uv_from_white(light.white, light.space), photo.space)
        return replace(light, white=white, space=photo.space, as_shot=photo.as_shot)
    try:
        values = np.asarray(light, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape == () and 1500 <= values <= 50000:
        values = as_white(np.linalg.solve(photo.space.xyz_from_rgb, xyz_from_xy(xy_from_temperature(float(values)))))
    if values.shape != (3,) or not (np.isfinite(values) & (values > 0)).all():
        raise GreycardError(f"light must be an Estimate, three positive numbers, or 1500 to 50000 K, not {light!r}")
    return Estimate(values / values[1], photo.space, notes=photo.notes, as_shot=photo.as_shot)


def correction_for(light: Estimate, strength: float = 1.0, warmth_mired: float = 0.0) -> Correction:
    """Return the correction that removes `light`, in its space, to the user's taste."""
    return Correction(adjusted_white(light.white, light.space, strength, warmth_mired, light.as_shot), light.space)
