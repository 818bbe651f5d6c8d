"""What a rendered file's header says about where its pixels came from."""

import os
from typing import Any

_FIELDS = {"format", "icc-profile-data", "exif-ifd2-WhiteBalance"}


def _header(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the few fields that matter here; none for a file that the reader will report anyway."""
    import pyvips

    try:
        with open(path, "rb") as file:
            source = pyvips.Source.new_from_descriptor(file.fileno())
            image = pyvips.Image.new_from_source(source, "", access="sequential")
            return {name: image.get(name) for name in image.get_fields() if name in _FIELDS}
    except (OSError, pyvips.Error):
        return {}


def is_linear_export(path: str | os.PathLike[str]) -> bool:
    """Whether a file is as raw converters and data sets store sensor values: a deep PNG or TIFF with no profile."""
    if os.path.splitext(path)[1].lower() not in (".png", ".tif", ".tiff"):
        return False
    header = _header(path)
    return header.get("format", "uchar") != "uchar" and "icc-profile-data" not in header


def balance_mode(path: str | os.PathLike[str]) -> str | None:
    """Return "auto" or "manual", as EXIF says the camera's white balance was set; None where it does not say."""
    return {"0": "auto", "1": "manual"}.get(_header(path).get("exif-ifd2-WhiteBalance", "")[:1])
