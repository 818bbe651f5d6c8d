"""Moving pixels between NumPy and libvips without copies, and without leaving them in its cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from greycard.errors import GreycardError

_FORMATS = {"uchar": "uint8", "ushort": "uint16", "float": "float32", "double": "float64"}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pyvips.Error as error:
        # The detail is a log that may begin with lines about earlier files.
        raise GreycardError("libvips: " + (error.detail.strip() or error.message).rpartition("\n")[2]) from error


@contextmanager
def opened(path: Path, loader: str, **options: Any) -> Iterator[pyvips.Image]:
    """Yield the image in a file, of which only the header has been read."""
    with path.open("rb") as file, _explained():
        source = pyvips.Source.new_from_descriptor(file.fileno())
        image = getattr(pyvips.Image, f"{loader}load_source")(source, access="sequential", fail_on="error", **options)
        try:
            yield image
        finally:
            image.invalidate()


@contextmanager
def wrapped(pixels: np.ndarray, interpretation: str | None = None, icc: bytes = b"") -> Iterator[pyvips.Image]:
    """Yield an image that shows (H, W, channels) pixels."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    names = {"uint8": ("srgb", "b-w"), "uint16": ("rgb16", "grey16")}.get(pixels.dtype.name, ("scrgb", "b-w"))
    kind = next(name for name, dtype in _FORMATS.items() if dtype == pixels.dtype)
    with _explained():
        memory = pyvips.Image.new_from_memory(pixels.data, width, height, channels, kind)
        image = memory.copy(interpretation=interpretation or names[channels < 3])
        if icc:
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
        try:
            yield image
        finally:
            memory.invalidate()


def pixels_of(image: pyvips.Image) -> np.ndarray:
    if image.format not in _FORMATS:
        raise GreycardError(f"has samples of type {image.format}; greycard reads 8 bits, 16 bits and floats")
    return np.frombuffer(image.write_to_memory(), _FORMATS[image.format]).reshape(image.height, image.width, -1)


def field(image: pyvips.Image, name: str, default: Any = None) -> Any:
    return image.get(name) if image.get_typeof(name) else default
