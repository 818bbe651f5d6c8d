"""The way in to every still image file, and the way out. Decoders are imported when a file needs one."""

import importlib
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from greycard.errors import FileError, GreycardError, MissingExtraError
from greycard.files.atomic import atomic_path

if TYPE_CHECKING:
    from greycard.colorimetry.photo import Photo
    from greycard.colorimetry.spaces import Space
    from greycard.files.formats.stored import StoredImage

MAX_MEGAPIXELS = 500
_SUFFIXES = {
    "jpeg": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "png": (".png",),
    "tiff": (".tif", ".tiff"),
    "webp": (".webp",),
    "avif": (".avif",),
    "heic": (".heic", ".heif", ".hif"),
    "exr": (".exr",),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
RENDERED_SUFFIXES = frozenset(_FORMATS)
_RAW_KINDS = "3fr arq arw bay cap cr2 cr3 crw dcr dcs dng drf erf fff iiq k25 kdc mdc mef mos mrw nef nrw orf ori pef"
RAW_SUFFIXES = frozenset(f".{kind}" for kind in f"{_RAW_KINDS} ptx pxn raf raw rw2 rwl sr2 srf srw x3f".split())
_SIGNATURES = {b"\xff\xd8\xff": "jpeg", b"\x89PNG\r\n\x1a\n": "png", b"v/1\x01": "exr"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# What the decoders raise when a file is not what it claims to be.
_DECODER_ERRORS = (ValueError, RuntimeError, EOFError, SyntaxError, struct.error, zlib.error)


def check_quality(quality: int | None) -> None:
    if quality is not None and not 1 <= quality <= 100:
        raise GreycardError(f"quality must be 1 to 100, not {quality}")


def format_of(target: str | os.PathLike[str]) -> str:
    """Return the name of the format in which a file of this name is written."""
    suffix = Path(target).suffix.lower()
    if suffix not in _FORMATS:
        raise FileError(target, f"cannot be written as {suffix or 'a name with no suffix'}: use {', '.join(_SUFFIXES)}")
    return _FORMATS[suffix]


def output_suffix(source: str | os.PathLike[str], format: str | None = None) -> str:
    """Return the suffix of the balanced copy of `source`: that of `format`, or else its own where it can be written."""
    suffix = Path(source).suffix
    own = _FORMATS.get(suffix.lower())
    wanted = own if format is None else _FORMATS.get(f".{format.lower().lstrip('.')}")
    if format is not None and wanted is None:
        raise GreycardError(f"unknown format {format!r}: use one of {', '.join(_SUFFIXES)}")
    if wanted == "heic" and not _writes_heic():
        if format is not None:
            raise MissingExtraError("writing HEIC", "heic")
        return ".jpg"
    return ".jpg" if wanted is None else suffix if wanted == own else _SUFFIXES[wanted][0]


def _writes_heic() -> bool:
    from importlib.util import find_spec

    return find_spec("pillow_heif") is not None


@contextmanager
def blamed(path: str | os.PathLike[str], problem: str = "is truncated or damaged") -> Iterator[None]:
    """Turn what goes wrong with a file into a `FileError` that names it."""
    try:
        yield
    except (FileError, MissingExtraError):
        raise
    except GreycardError as error:
        raise FileError(path, str(error).replace("libvips", problem, 1)) from error
    except OSError as error:
        raise FileError(path, error.strerror or f"{problem}: {error}") from error
    except MemoryError as error:
        raise FileError(path, "is too large for the memory that is free") from error
    except _DECODER_ERRORS as error:
        raise FileError(path, f"{problem}: {' '.join(str(error).split())}") from error


def detect_format(path: Path) -> str:
    """Return "raw" or the name of a rendered format. Content counts for more than the suffix."""
    with blamed(path), path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise FileError(path, "is empty")
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            return name
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "webp"
    brands = head[8 : int.from_bytes(head[:4])] if head[4:8] == b"ftyp" else b""
    if b"avif" in brands or b"avis" in brands:
        return "avif"
    if any(brand in brands for brand in (b"heic", b"heix", b"mif1", b"msf1")):
        return "heic"
    if path.suffix.lower() in RAW_SUFFIXES:
        return "raw"
    if head.startswith(_TIFF_SIGNATURES):
        from greycard.files.metadata.ifd import Directory

        return "raw" if 50706 in Directory.first(head) else "tiff"  # The tag of a DNG's version.
    raise FileError(path, "is not an image in a format that greycard reads")


def read_picture(
    path: Path,
    *,
    space: "Space | None" = None,
    camera: "Space | None" = None,
    long_side: int | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> "StoredImage":
    """Read a rendered image as it is stored; with `long_side`, only what a preview needs."""
    from greycard.files.formats.rendered import interpreted
    from greycard.files.formats.stored import Request

    module = importlib.import_module(f"greycard.files.formats.{detect_format(path)}")
    with blamed(path):
        return interpreted(module.read(path, Request(max_megapixels, long_side)), space, camera)


def read_photo(
    path: str | os.PathLike[str],
    *,
    space: "Space | str | None" = None,
    camera: "Space | None" = None,
    long_side: int | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> "Photo":
    """Read any still image, upright. A raw file gives linear sensor values.

    Args:
        path: The file.
        space: What the pixels hold, if the file is silent or wrong.
        camera: The space of a raw file or a linear export; a rendered photo keeps its own.
        long_side: Return a reduced copy whose longer side has at least this many pixels.
        max_megapixels: The size past which a file is refused from its header.
    """
    from greycard.colorimetry.spaces import as_space

    path = Path(path)
    given = None if space is None else as_space(space)
    if detect_format(path) == "raw":
        from greycard.files.raw.sensor import open_sensor

        with open_sensor(path, camera or given, max_megapixels) as sensor:
            return sensor.photo(long_side)
    picture = read_picture(path, space=given, camera=camera, long_side=long_side, max_megapixels=max_megapixels)
    with blamed(path):
        return picture.photo(long_side)


def write_picture(
    picture: "StoredImage", target: Path, *, quality: int | None = None, overwrite: bool = False
) -> list[str]:
    """Write a picture in the format of the target's suffix, and return the names of what was left out."""
    from greycard.files.formats.convert import fitted

    format_name = format_of(target)
    module = importlib.import_module(f"greycard.files.formats.{format_name}")
    with atomic_path(target, overwrite=overwrite) as temporary, blamed(target, "cannot be written"):
        picture = fitted(picture, format_name)
        return [*picture.left_out, *module.write(picture, temporary, quality)]
