"""RawTherapee's own matrices, which override LibRaw's and a DNG's. They are read from the user's installation."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np

from greycard.files.blame import blamed

_PLACES = ("../share/rawtherapee", ".", "../Resources/share")  # From the program: on Linux, Windows and macOS.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def read_matrices(path: Path) -> dict[str, np.ndarray]:
    """Return the (3, 3) maps from XYZ to the camera in a camconst.json, by make and model in capitals."""
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", path.read_text("utf-8-sig", "replace"))
    return {
        str(name).upper(): np.reshape(entry["dcraw_matrix"], (3, 3)) / 1e4
        for entry in json.loads(text)["camera_constants"]
        if len(entry.get("dcraw_matrix", ())) == 9
        for name in np.atleast_1d(entry["make_model"])
    }


@cache
def installed_matrices() -> dict[str, np.ndarray]:
    """Return the matrices of the RawTherapee that is on the PATH, or none."""
    program = shutil.which("rawtherapee-cli")
    paths = [Path(program).resolve().parent / place / "camconst.json" for place in _PLACES] if program else []
    for path in filter(Path.is_file, paths):
        with blamed(path, "is not a table of cameras that greycard can read"):
            return read_matrices(path)
    return {}
