"""The colour matrices by which editors turn a temperature into gains, where they are not the photo's own."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from greycard.colorimetry.spaces import D65_XYZ
from greycard.errors import GreycardError
from greycard.files.blame import blamed
from greycard.files.metadata.ifd import Directory
from greycard.files.raw.dng import Calibration

_UNIQUE_CAMERA_MODEL, _ANALOG_BALANCE, _CAMERA_CALIBRATIONS = 50708, 50727, (50723, 50724, 52530)


@contextmanager
def first_directory(path: Path) -> Iterator[Directory]:
    with blamed(path), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield Directory.first(data)


def _calibration_without(tags: Directory, *ignored: int) -> Calibration | None:
    for tag in ignored:
        tags.entries.pop(tag, None)
    return Calibration.read(tags)


def rawtherapee_matrix(dng: Path) -> np.ndarray | None:
    """Return a DNG's daylight ColorMatrix alone: RawTherapee leaves out the analog balance and the calibration."""
    with first_directory(dng) as tags:
        calibration = _calibration_without(tags, _ANALOG_BALANCE, *_CAMERA_CALIBRATIONS)
    return None if calibration is None else calibration.under(D65_XYZ)


@dataclass(frozen=True)
class AdobeProfile:
    """Adobe's matrices for one camera."""

    camera_name: str
    calibration: Calibration

    @classmethod
    def read(cls, path: Path) -> "AdobeProfile":
        """Read a .dcp file, or a DNG that Adobe's converter made."""
        with first_directory(path) as tags:
            calibration = _calibration_without(tags, _ANALOG_BALANCE)  # It describes one file, not the camera.
            if calibration is None:
                raise GreycardError("holds no colour matrix: it must be a .dcp profile or a DNG")
            return cls(tags.text(_UNIQUE_CAMERA_MODEL), calibration)

    def fits(self, camera_name: str) -> bool:
        """Whether the names agree from the second word on; the first is the maker, whose spelling varies."""
        ours, theirs = (re.findall("[a-z0-9]+", name.lower()) for name in (self.camera_name, camera_name))
        return len(ours) > 1 and "".join(theirs).endswith("".join(ours[1:]))
