"""The colour matrices by which Adobe turns a temperature into gains for one camera."""

import mmap
import re
from dataclasses import dataclass
from pathlib import Path

from greycard.errors import GreycardError
from greycard.files.ifd import Directory
from greycard.files.raw.dng import Calibration
from greycard.files.stills import blamed

_UNIQUE_CAMERA_MODEL, _ANALOG_BALANCE = 50708, 50727


@dataclass(frozen=True)
class AdobeProfile:
    camera_name: str
    calibration: Calibration

    @classmethod
    def read(cls, path: Path) -> "AdobeProfile":
        """Read a .dcp file, or a DNG that Adobe's converter made."""
        with blamed(path), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            tags = Directory.first(data)
            tags.entries.pop(_ANALOG_BALANCE, None)  # It describes that file's pixels, not the camera.
            calibration = Calibration.read(tags)
            if calibration is None:
                raise GreycardError("holds no colour matrix: it must be a .dcp profile or a DNG")
            return cls(tags.text(_UNIQUE_CAMERA_MODEL), calibration)

    def fits(self, camera_name: str) -> bool:
        """Whether the names agree from the second word on; the first is the maker, whose spelling varies."""
        ours, theirs = (re.findall("[a-z0-9]+", name.lower()) for name in (self.camera_name, camera_name))
        return len(ours) > 1 and "".join(theirs).endswith("".join(ours[1:]))
