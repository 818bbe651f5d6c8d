"""The linear map that turns a light into white."""

import numpy as np

from greycard.colorimetry.chroma import as_white, uv_from_white, white_from_uv
from greycard.colorimetry.spaces import Space, xy_from_xyz, xyz_from_xy
from greycard.colorimetry.temperature import shift_mired


def adjusted_white(
    white: np.ndarray, space: Space, strength: float = 1.0, warmth_mired: float = 0.0, as_shot: np.ndarray | None = None
) -> np.ndarray:
    """Return the colour to make neutral, given the light and the user's taste.

    Args:
        white: (3,) the light in `space`.
        space: The image's space.
        strength: The share of the correction to make. At 0 a rendered photo stays as it is, a raw
            one keeps `as_shot`, and a raw one without that gets daylight.
        warmth_mired: How much warmer than neutral the result looks; negative is cooler.
        as_shot: (3,) the camera's own light.
    """
    if strength != 1:
        start = np.zeros(2) if as_shot is None else uv_from_white(as_shot, space)
        white = white_from_uv(start + strength * (uv_from_white(white, space) - start), space)
    if warmth_mired:  # Calling the light bluer than it is leaves the picture warmer.
        xy = shift_mired(xy_from_xyz(space.xyz_from_rgb @ white), -warmth_mired)
        white = np.linalg.solve(space.xyz_from_rgb, xyz_from_xy(xy))
    return as_white(white)


def adaptation_matrix(white: np.ndarray, space: Space) -> np.ndarray:
    """Return the (..., 3, 3) map on linear RGB in `space` that makes a (..., 3) `white` neutral.

    Sensor data takes plain gains. A rendered photo is scaled in the reference camera's channels,
    with green held still, as its camera would have done.
    """
    if not space.rendered:
        return np.eye(3) * (white[..., 1:2] / white)[..., None]
    reference = white @ space.reference_from_rgb.T
    return space.rgb_from_reference @ ((reference[..., 1:2] / reference)[..., None] * space.reference_from_rgb)
