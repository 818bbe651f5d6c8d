"""RawTherapee's own matrices, which override LibRaw's and a DNG's. They are read from the user's installation."""

import json
import re
import shutil
from functools import cache
from glob import glob
from pathlib import Path

import numpy as np

from greycard.files.blame import blamed

_PLACES = ("../share/rawtherapee", ".", "../Resources/share")  # From the program: on Linux, Windows and macOS.
# The installers for macOS and Windows put nothing on the PATH.
_INSTALLED = ("/Applications/RawTherapee.app/Contents/Resources/share", "C:/Program Files/RawTherapee/*")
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
    """Return the matrices of the RawTherapee on the PATH, or else of the newest in its usual folder, or none."""
    program = shutil.which("rawtherapee-cli")
    folders = [Path(program).resolve().parent / place for place in _PLACES] if program else []
    usual = [Path(folder) for pattern in _INSTALLED for folder in glob(pattern)]
    folders += sorted(usual, key=lambda folder: [*map(int, re.findall(r"\d+", folder.name))], reverse=True)
    for path in filter(Path.is_file, (folder / "camconst.json" for folder in folders)):
        with blamed(path, "is not a table of cameras that greycard can read"):
            return read_matrices(path)
    return {}
