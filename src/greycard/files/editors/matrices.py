"""The colour matrices by which editors turn a temperature into gains, where they are not the photo's own."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ, xyz_from_xy
from greycard.errors import GreycardError
from greycard.files.blame import blamed
from greycard.files.metadata.ifd import Directory
from greycard.files.raw import dng

_UNIQUE_CAMERA_MODEL = 50708
_ILLUMINANT_A = 17  # EXIF's code.


@contextmanager
def first_directory(path: Path) -> Iterator[Directory]:
    with blamed(path), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield Directory.first(data)


def plane_ranges(path: Path) -> np.ndarray:
    """Return the (3,) spans from black to white of a linear DNG's planes, and ones for any other file."""
    with first_directory(path) as tags:
        page = dng.sensor_directory(tags)
        white, (black, *_) = dng.white_levels(page), dng.black_levels(page, 1, 1)
    return white - (black.max(axis=(0, 1)) if black.size else 0) if len(white) == 3 else np.ones(3)


def dcraw_matrix(path: Path) -> np.ndarray | None:
    """Return a DNG's matrix as RawTherapee's dcraw reads it: one ColorMatrix, with no analog balance or calibration."""
    with first_directory(path) as tags:
        listed = [(tags.integer(light), tags.numbers(matrix)) for matrix, _, light in dng.CALIBRATIONS[:2]]
        xy = tags.numbers(dng.WHITE_XY)
    usable = [(light != _ILLUMINANT_A, matrix) for light, matrix in listed if len(matrix) == 9]
    if not usable:
        return None
    matrix = max(reversed(usable), key=lambda each: each[0])[1].reshape(3, 3)  # The last that is not for tungsten.
    if len(xy) == 2 and (xy > 0).all():  # It bends the matrix to the light as shot.
        matrix = matrix * xyz_from_xy(xy) * xy[1] / D65_XYZ
    return matrix if np.linalg.matrix_rank(matrix) == 3 else None


@dataclass(frozen=True)
class AdobeProfile:
    """Adobe's matrices for one camera."""

    camera_name: str
    calibration: dng.ColourMatrices

    @classmethod
    def read(cls, path: Path) -> "AdobeProfile":
        """Read a .dcp file, or a DNG that Adobe's converter made."""
        with first_directory(path) as tags:
            tags.entries.pop(dng.ANALOG_BALANCE, None)  # It describes one file, not the camera.
            calibration = dng.ColourMatrices.read(tags)
            if calibration is None:
                raise GreycardError("holds no colour matrix: it must be a .dcp profile or a DNG")
            return cls(tags.text(_UNIQUE_CAMERA_MODEL), calibration)

    def fits(self, camera_name: str) -> bool:
        """Whether the names agree from the second word on; the first is the maker, whose spelling varies."""
        ours, theirs = (re.findall("[a-z0-9]+", name.lower()) for name in (self.camera_name, camera_name))
        return len(ours) > 1 and "".join(theirs).endswith("".join(ours[1:]))
