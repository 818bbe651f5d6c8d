"""`Camera`: the space of linear sensor data, and the files that describe one."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.spaces import D65_XYZ, Space
from greycard.errors import GreycardError
from greycard.files.atomic import atomic_path
from greycard.files.blame import blamed

PROFILE_FORMAT = "greycard-camera"
PROFILE_VERSION = 1


class Camera(Space):
    """The space of linear raw data.

    Args:
        camera_from_xyz: (3, 3) XYZ to unbalanced sensor values under D65, as LibRaw and DNG files
            list it. None for an unknown sensor.
        name: A name for messages.
        black_level: The stored value of black, where it has not been subtracted; or one for each of red, green, blue
            and perhaps the second green, as rawpy's `black_level_per_channel` has them.
        white_level: The stored value at which the sensor clips; None for the top of the type.
        offset_uv: The first of the two shifts that `greycard.calibrate` measures.
        bias_uv: The second.
        sensitivities: (bands, 4) wavelength in nm and R, G, B, where they are known.

    Attributes:
        black_levels: Those of red, green, blue and the second green. `black_level` is their middle.
    """

    black_levels: tuple[float, ...]

    def __init__(
        self,
        camera_from_xyz: ArrayLike | None = None,
        *,
        name: str = "camera",
        black_level: ArrayLike = 0.0,
        white_level: float | None = None,
        offset_uv: tuple[float, float] = (0.0, 0.0),
        bias_uv: tuple[float, float] = (0.0, 0.0),
        sensitivities: ArrayLike | None = None,
    ) -> None:
        blacks = _checked_blacks(black_level, white_level)
        object.__setattr__(self, "black_levels", blacks)
        super().__init__(
            name,
            None if camera_from_xyz is None else _checked_matrix(camera_from_xyz),
            rendered=False,
            black_level=sorted(blacks)[1],
            white_level=None if white_level is None else float(white_level),
            offset_uv=_checked_shift(offset_uv),
            bias_uv=_checked_shift(bias_uv),
            sensitivities=None if sensitivities is None else np.array(sensitivities, dtype=np.float64),
        )

    @property
    def camera_from_xyz(self) -> np.ndarray | None:
        return self.rgb_from_xyz

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Camera":
        """Read a profile from `greycard calibrate`, or sensitivities as rawtoaces JSON or CSV."""
        with blamed(path, "is not a usable camera"):
            content = Path(path).read_bytes()
            if PROFILE_FORMAT.encode() not in content:
                from greycard.files.sensitivities import read_sensitivities

                matrix, sensitivities = read_sensitivities(path)
                return cls(matrix, name=Path(path).stem, sensitivities=sensitivities)
            try:
                fields = json.loads(content)
                if float(fields["version"]) != PROFILE_VERSION:
                    raise GreycardError(f"profile version {fields['version']} needs a newer greycard")
                return cls(fields["camera_from_xyz"], **{key: fields[key] for key in _STORED})
            except (KeyError, TypeError) as error:
                cause = f"lacks {error}" if isinstance(error, KeyError) else f"has a wrong field: {error}"
                raise GreycardError(f"the camera profile {cause}") from error

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a profile that `load` reads."""
        with atomic_path(Path(path), overwrite=overwrite) as temporary:
            temporary.write_text(self.as_json())

    def as_json(self) -> str:
        """Return the text of the profile."""
        fields = {"format": PROFILE_FORMAT, "version": PROFILE_VERSION, "camera_from_xyz": self.camera_from_xyz}
        fields |= {key: getattr(self, key) for key in _STORED}
        fields |= {"black_level": self.black_levels} if len(set(self.black_levels)) > 1 else {}
        return json.dumps(fields, indent=1, default=np.ndarray.tolist) + "\n"


_STORED = ("name", "black_level", "white_level", "offset_uv", "bias_uv", "sensitivities")


def _checked_blacks(black_level: ArrayLike, white_level: float | None) -> tuple[float, ...]:
    blacks = np.asarray(black_level)
    if blacks.dtype.kind not in "uif" or blacks.shape not in ((), (1,), (3,), (4,)):
        raise GreycardError(f"black_level must be one number, or those of red, green, blue and green: {black_level!r}")
    top = np.inf if white_level is None else white_level
    if np.ndim(top) or not 0 <= blacks.min() <= blacks.max() < top:
        raise GreycardError(
            f"levels must rise from 0 or more to one white level: black is {blacks.tolist()} and white {white_level}"
        )
    return tuple(np.resize(blacks, 4)[[0, 1, 2, 3 if blacks.size == 4 else 1]].astype(float).tolist())


def _checked_shift(shift_uv: tuple[float, float]) -> tuple[float, float]:
    u, v = (float(value) for value in shift_uv)
    if not (abs(u) < 2 and abs(v) < 2):
        raise GreycardError(f"a calibration's shifts must lie within 2 of zero, not at {shift_uv}")
    return u, v


def _checked_matrix(camera_from_xyz: ArrayLike) -> np.ndarray:
    matrix = np.array(camera_from_xyz, dtype=np.float64)
    if matrix.shape == (4, 3) and not matrix[3].any():  # As rawpy gives it.
        matrix = matrix[:3]
    if matrix.shape != (3, 3):
        raise GreycardError(f"camera_from_xyz must have shape (3, 3), not {matrix.shape}")
    if not matrix.any():
        raise GreycardError(
            "camera_from_xyz is all zeros, as rawpy gives it for a DNG: use estimate(path).space.rgb_from_xyz, "
            "or Camera() for an unknown sensor"
        )
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
        raise GreycardError("camera_from_xyz must be finite and invertible; use Camera() for an unknown sensor")
    if (matrix @ D65_XYZ <= 0).any():
        raise GreycardError("camera_from_xyz gives daylight a negative channel; it must map XYZ to the camera")
    matrix.flags.writeable = False
    return matrix
