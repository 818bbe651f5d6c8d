"""What the numbers in an image mean: primaries, transfer curve and levels."""

import re
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.curves import BT709_CURVE, LINEAR, SRGB_CURVE, Curve, PowerCurve
from greycard.errors import GreycardError

D65_XY = (0.3127, 0.3290)
BRADFORD_FROM_XYZ = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def xyz_from_xy(xy: ArrayLike) -> np.ndarray:
    """Turn (..., 2) chromaticities into (..., 3) XYZ with Y = 1."""
    x, y = np.moveaxis(np.asarray(xy, dtype=np.float64), -1, 0)
    return np.stack([x / y, np.ones_like(y), (1 - x - y) / y], axis=-1)


def xy_from_xyz(xyz: np.ndarray) -> np.ndarray:
    """Turn (..., 3) XYZ into (..., 2) chromaticities."""
    return xyz[..., :2] / xyz.sum(axis=-1, keepdims=True)


D65_XYZ = xyz_from_xy(D65_XY)


def white_scaled(rgb_from_xyz: np.ndarray) -> np.ndarray:
    """Scale the rows of a matrix so that it maps D65 to (1, 1, 1)."""
    return rgb_from_xyz / (rgb_from_xyz @ D65_XYZ)[..., None]


def bradford(from_white_xyz: np.ndarray, to_white_xyz: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map on XYZ that adapts one white to another."""
    gains = (BRADFORD_FROM_XYZ @ to_white_xyz) / (BRADFORD_FROM_XYZ @ from_white_xyz)
    return np.linalg.solve(BRADFORD_FROM_XYZ, gains[:, None] * BRADFORD_FROM_XYZ)


def matrix_from_primaries(primaries_xy: ArrayLike, white_xy: ArrayLike = D65_XY) -> np.ndarray:
    """Return `rgb_from_xyz` for (3, 2) primaries, with their white adapted to D65."""
    return white_scaled(np.linalg.solve(xyz_from_xy(primaries_xy).T, bradford(D65_XYZ, xyz_from_xy(white_xy))))


# Every image is judged as this one camera, a Canon 5DS, would have seen it.
_REFERENCE_CAMERA = np.array([[6250, -711, -808], [-5153, 12794, 2636], [-1249, 2198, 5610]]) / 1e4
REFERENCE_FROM_XYZ = white_scaled(_REFERENCE_CAMERA)
# An unknown sensor is taken for the reference camera, with the usual response of sensors to D65.
_TYPICAL_CAMERA = np.exp([[-0.88], [0.0], [-0.36]]) * REFERENCE_FROM_XYZ


@dataclass(frozen=True, eq=False)
class Space:
    """An RGB space.

    Attributes:
        name: A name for messages.
        rgb_from_xyz: (3, 3) XYZ to linear RGB, or None for an unknown sensor. A rendered space
            maps D65 to (1, 1, 1): adapt any other white first.
        curve: The transfer curve.
        rendered: Whether a camera or an editor has balanced the image once already.
        black_level: The stored value of black.
        white_level: The stored value at which the image clips; None for the top of its type.
        offset_uv: How far this camera's lights lie from where its matrix puts them, in
            reference log chroma. `greycard calibrate` measures it.
        bias_uv: How far they lie from where this camera's scenes point; measured likewise.
        sensitivities: (bands, 4) wavelength in nm and R, G, B, where they are known.
    """

    name: str
    rgb_from_xyz: np.ndarray | None
    curve: Curve = LINEAR
    rendered: bool = True
    black_level: float = 0.0
    white_level: float | None = None
    offset_uv: tuple[float, float] = (0.0, 0.0)
    bias_uv: tuple[float, float] = (0.0, 0.0)
    sensitivities: np.ndarray | None = None

    @cached_property
    def reference_from_rgb(self) -> np.ndarray:
        """(3, 3) linear RGB to the reference space, where D65 is (1, 1, 1)."""
        rgb_from_xyz = _TYPICAL_CAMERA if self.rgb_from_xyz is None else self.rgb_from_xyz
        u, v = self.offset_uv
        return np.exp([[-u], [0.0], [-v]]) * (REFERENCE_FROM_XYZ @ np.linalg.inv(rgb_from_xyz))

    @cached_property
    def rgb_from_reference(self) -> np.ndarray:
        return np.linalg.inv(self.reference_from_rgb)

    @cached_property
    def xyz_from_rgb(self) -> np.ndarray:
        """(3, 3) linear RGB to XYZ, after calibration. A guess for an unknown sensor."""
        return np.linalg.solve(REFERENCE_FROM_XYZ, self.reference_from_rgb)

    @property
    def calibrated(self) -> bool:
        return any(self.offset_uv) or any(self.bias_uv)

    def as_plain(self) -> "Space":
        """Return this space as a bare `Space`, which `dataclasses.replace` can change, unlike a `Camera`."""
        return Space(**{field.name: getattr(self, field.name) for field in fields(Space)})

    def levels(self, dtype: np.dtype) -> tuple[float, float]:
        """Return the stored values of black and of the clip for pixels of this type."""
        top = np.iinfo(dtype).max if dtype.kind == "u" else 1.0
        return self.black_level, top if self.white_level is None else self.white_level

    def clips(self, dtype: np.dtype) -> bool:
        """Whether values end at the white level. Linear floats may run past it."""
        return dtype.kind == "u" or self.curve != LINEAR or self.white_level is not None

    def decode(self, pixels: np.ndarray) -> np.ndarray:
        """Turn stored values of any shape into float32 linear light, 1 at the white level."""
        black, white = self.levels(pixels.dtype)
        if pixels.dtype.kind == "u":
            return decoding_table(self.curve, black, white, pixels.itemsize).take(pixels, mode="wrap")  # Unchecked.
        with np.errstate(over="ignore"):  # What is too large becomes infinite, and so no evidence.
            return self.curve.decode((pixels.astype(np.float32, "C") - np.float32(black)) / np.float32(white - black))


@lru_cache(maxsize=16)
def decoding_table(curve: Curve, black: float, white: float, itemsize: int) -> np.ndarray:
    return curve.decode((np.arange(256**itemsize) - black) / (white - black)).astype(np.float32)


_SRGB_FROM_XYZ = matrix_from_primaries([(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)])
SRGB = Space("srgb", _SRGB_FROM_XYZ, SRGB_CURVE)
LINEAR_SRGB = Space("linear-srgb", _SRGB_FROM_XYZ)
DISPLAY_P3 = Space("display-p3", matrix_from_primaries([(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)]), SRGB_CURVE)
ADOBE_RGB = Space("adobe-rgb", matrix_from_primaries([(0.64, 0.33), (0.21, 0.71), (0.15, 0.06)]), PowerCurve(563 / 256))
REC2020 = Space("rec2020", matrix_from_primaries([(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)]), BT709_CURVE)
PROPHOTO = Space(
    "prophoto",
    matrix_from_primaries([(0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)], (0.3457, 0.3585)),
    PowerCurve(1.8, knee=1 / 32, slope=16),
)
ACESCG = Space("acescg", matrix_from_primaries([(0.713, 0.293), (0.165, 0.83), (0.128, 0.044)], (0.32168, 0.33767)))
REFERENCE = Space("reference", REFERENCE_FROM_XYZ, rendered=False)  # Holds a light of no one camera.
UNKNOWN_SENSOR = Space("camera", None, rendered=False)
SpaceName = Literal["srgb", "display-p3", "adobe-rgb", "rec2020", "prophoto", "linear-srgb", "acescg", "camera"]
NAMED_SPACES = {
    space.name: space for space in (SRGB, DISPLAY_P3, ADOBE_RGB, REC2020, PROPHOTO, LINEAR_SRGB, ACESCG, UNKNOWN_SENSOR)
}


def _spelling(name: str) -> str:
    """Make "Rec. 2020" the same as "rec2020", and "ProPhoto RGB" as "prophoto"."""
    return re.sub(r"[\W_]|(?<!s)rgb$", "", name.lower())


def as_space(space: Space | str) -> Space:
    """Return the space that a name stands for, or the space itself."""
    if isinstance(space, Space):
        return space
    for name, named in NAMED_SPACES.items():
        if isinstance(space, str) and _spelling(space) == _spelling(name):
            return named
    raise GreycardError(f"unknown space {space!r}: use a Camera or one of {', '.join(NAMED_SPACES)}")
