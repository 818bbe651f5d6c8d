"""Moving pixels between NumPy and libvips without copies, and without leaving them in its cache.

libvips is imported on first use, since a JPEG needs none of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from greycard.files.blame import CodecError

if TYPE_CHECKING:
    from pyvips import Image

_FORMATS = {"uchar": "uint8", "ushort": "uint16", "float": "float32", "double": "float64"}


@contextmanager
def _library() -> Iterator[Any]:
    import pyvips

    try:
        yield pyvips
    except pyvips.Error as error:
        # The detail is a log that may begin with lines about earlier files.
        raise CodecError((error.detail.strip() or error.message).rpartition("\n")[2]) from error


@contextmanager
def opened(path: Path, loader: str, **options: Any) -> Iterator["Image"]:
    """Yield the image in a file, of which only the header has been read."""
    with path.open("rb") as file, _library() as pyvips:
        source = pyvips.Source.new_from_descriptor(file.fileno())
        image = getattr(pyvips.Image, f"{loader}load_source")(source, access="sequential", fail_on="error", **options)
        try:
            yield image
        finally:
            image.invalidate()


def decoded(data: bytes, loader: str) -> np.ndarray:
    """Return the pixels of a file that is held in memory."""
    with _library() as pyvips:
        load = getattr(pyvips.Image, f"{loader}load_source")
        image = load(pyvips.Source.new_from_memory(data), access="sequential", fail_on="error", unlimited=True)
        try:
            return pixels_of(image)
        finally:
            image.invalidate()


@contextmanager
def wrapped(pixels: np.ndarray, interpretation: str | None = None, icc: bytes = b"") -> Iterator["Image"]:
    """Yield an image that shows (H, W, channels) pixels."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    names = {"uint8": ("srgb", "b-w"), "uint16": ("rgb16", "grey16")}.get(pixels.dtype.name, ("scrgb", "b-w"))
    kind = next(name for name, dtype in _FORMATS.items() if dtype == pixels.dtype)
    with _library() as pyvips:
        memory = pyvips.Image.new_from_memory(pixels.data, width, height, channels, kind)
        image = memory.copy(interpretation=interpretation or names[channels < 3])
        if icc:
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
        try:
            yield image
        finally:
            memory.invalidate()


def pixels_of(image: "Image") -> np.ndarray:
    if image.format not in _FORMATS:
        raise CodecError(f"its samples are of type {image.format}")
    return np.frombuffer(image.write_to_memory(), _FORMATS[image.format]).reshape(image.height, image.width, -1)


def field(image: "Image", name: str, default: Any = None) -> Any:
    return image.get(name) if image.get_typeof(name) else default
