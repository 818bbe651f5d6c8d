"""OpenEXR. Other channels, other parts and the header are written back as they came."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from greycard.colorimetry.curves import LINEAR
from greycard.colorimetry.spaces import D65_XY, LINEAR_SRGB, xy_from_xyz
from greycard.errors import GreycardError
from greycard.files.formats.stored import Format, Request, StoredImage
from greycard.files.metadata import exif, icc


def read(path: Path, request: Request) -> StoredImage:
    import OpenEXR

    with path.open("rb") as stream:
        windows = [part.header["dataWindow"] for part in OpenEXR.File(stream, header_only=True).parts]
        sizes = [(int(last[1]) - int(first[1]) + 1, int(last[0]) - int(first[0]) + 1) for first, last in windows]
        stream.seek(0)
        with request.decoding(*max(sizes, key=math.prod)):
            file = OpenEXR.File(stream)
            if not file.parts:
                raise GreycardError("is truncated or damaged: its pixels cannot be read")
    channels = file.channels()
    colours = [name for name, channel in channels.items() if channel.pixels.ndim == 3]
    names = [name for name in ("RGBA", "RGB", *colours, "Y") if name in channels and "RY" not in channels]
    if not names or channels[names[0]].pixels.dtype.kind != "f":
        raise GreycardError(f"has no floating-point R, G and B channels, only {', '.join(channels)}")
    pixels = np.atleast_3d(channels[names[0]].pixels)  # The file's own array: a correction changes it in place.
    primaries = file.header().get("chromaticities")
    stored = StoredImage(
        pixels, "exr", icc.space_from_primaries("chromaticities", primaries, LINEAR) if primaries else LINEAR_SRGB
    )
    more = len(channels) > 1 or len(file.parts) > 1
    return replace(stored, native=file, native_names=("further channels and parts",) if more else ())


def write(stored: StoredImage, path: Path, quality: int | None) -> list[str]:
    import OpenEXR

    file = stored.native
    if file is None:
        primaries = (*xy_from_xyz(stored.space.xyz_from_rgb.T).ravel().tolist(), *D65_XY)
        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage, "chromaticities": primaries}
        if taken := exif.captured_at(stored.metadata.tags):
            header["capDate"] = f"{taken:%Y:%m:%d %H:%M:%S}"
        name = "RGBA"[: stored.pixels.shape[2]]
        file = OpenEXR.File(header, {name: np.ascontiguousarray(stored.pixels)})
    for part in file.parts:
        part.header.pop("preview", None)
    with path.open("wb") as stream:
        file.write(stream)
    return []


FORMAT = Format(
    "exr", (".exr",), rb"v/1\x01", read, write, ("float16", "float32"), (3, 4), lacks=("EXIF", "XMP", "IPTC")
)
