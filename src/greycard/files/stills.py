"""The way in to every still image file, and the way out."""

import os
import re
from pathlib import Path
from typing import Literal

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space, SpaceName, as_space
from greycard.errors import FileError, GreycardError
from greycard.files.blame import blamed
from greycard.files.formats import avif, exr, heic, jpeg, png, tiff, webp
from greycard.files.formats.convert import converted
from greycard.files.formats.rendered import interpreted
from greycard.files.formats.stored import Format, Request, StoredImage
from greycard.files.metadata import motion
from greycard.files.metadata.ifd import Directory

# In the order in which their signatures are tried.
FORMATS = {module.FORMAT.name: module.FORMAT for module in (jpeg, png, tiff, webp, avif, heic, exr)}
FormatName = Literal["jpg", "jpeg", "png", "tif", "tiff", "webp", "avif", "heic", "exr"]
_BY_SUFFIX: dict[str, Format] = {suffix: each for each in FORMATS.values() for suffix in each.suffixes}

MAX_MEGAPIXELS = 500
RENDERED_SUFFIXES = frozenset(_BY_SUFFIX)
_RAW_KINDS = "3fr arq arw bay cap cr2 cr3 crw dcr dcs dng drf erf fff iiq k25 kdc mdc mef mos mrw nef nrw orf ori pef"
RAW_SUFFIXES = frozenset(f".{kind}" for kind in f"{_RAW_KINDS} ptx pxn raf raw rw2 rwl sr2 srf srw x3f".split())
_DNG_VERSION = 50706


def check_quality(quality: int | None) -> None:
    if quality is not None and not 1 <= quality <= 100:
        raise GreycardError(f"quality must be 1 to 100, not {quality}")


def format_of(target: str | os.PathLike[str]) -> Format:
    """Return the format in which a file of this name is written."""
    suffix = Path(target).suffix.lower()
    if suffix not in _BY_SUFFIX:
        raise FileError(target, f"cannot be written as {suffix or 'a name with no suffix'}: use {', '.join(FORMATS)}")
    return _BY_SUFFIX[suffix]


def lacks_writer(source: str | os.PathLike[str]) -> bool:
    """Whether a file is named as a format whose writer is in an extra that is not installed."""
    own = _BY_SUFFIX.get(Path(source).suffix.lower())
    return own is not None and not own.writable


def output_suffix(source: str | os.PathLike[str], format: str | None = None) -> str:
    """Return the suffix of the balanced copy of `source`: that of `format`, or else its own where it can be written."""
    suffix = Path(source).suffix
    own = _BY_SUFFIX.get(suffix.lower())
    if format is None:
        return suffix if own and own.writable else ".jpg"
    wanted = _BY_SUFFIX.get(f".{format.lower().lstrip('.')}")
    if wanted is None:
        raise GreycardError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    wanted.check_writable()
    return suffix if wanted is own else wanted.suffixes[0]


def detect_format(path: Path) -> str:
    """Return "raw" or the name of a rendered format. Content counts for more than the suffix."""
    with blamed(path), path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise FileError(path, "is empty")
    found = next((each for each in FORMATS.values() if re.match(each.signature, head, re.DOTALL)), None)
    looks_raw = path.suffix.lower() in RAW_SUFFIXES or _DNG_VERSION in Directory.first(head)
    if looks_raw and found in (None, tiff.FORMAT):  # Most raw files are built as TIFFs are.
        return "raw"
    if found is None:
        raise FileError(path, "is not an image in a format that greycard reads")
    return found.name


def read_stored(path: Path, request: Request, space: Space | None = None, camera: Space | None = None) -> StoredImage:
    """Read a rendered image as it is stored. `read_photo` describes `space` and `camera`."""
    with blamed(path):
        return interpreted(FORMATS[detect_format(path)].read(path, request), space, camera)


def read_photo(
    path: str | os.PathLike[str],
    *,
    space: Space | SpaceName | None = None,
    camera: Space | None = None,
    long_side: int | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> Photo:
    """Read any still image, upright. A raw file gives linear sensor values.

    Args:
        path: The file.
        space: What the pixels hold, if the file is silent or wrong.
        camera: The space of a raw file or a linear export: a deep PNG or TIFF that names no colour space.
            Any other photo keeps its own.
        long_side: Return a reduced copy whose longer side has at least this many pixels.
        max_megapixels: The size past which a file is refused from its header.
    """
    path, given = Path(path), None if space is None else as_space(space)
    if detect_format(path) == "raw":
        from greycard.files.raw.sensor import open_sensor

        with open_sensor(path, camera or given, max_megapixels) as sensor:
            return sensor.photo(long_side)
    stored = read_stored(path, Request(max_megapixels, long_side), given, camera)
    with blamed(path):
        return stored.photo(long_side)


def write_stored(stored: StoredImage, target: Path, *, quality: int | None = None) -> list[str]:
    """Write an image in the format of the target's suffix, and return the names of what was left out."""
    wanted = format_of(target)
    wanted.check_writable()
    with blamed(target, "cannot be written"):
        stored = converted(stored, wanted)
        left_out = wanted.write(stored, target, quality)
        with target.open("ab") as file:
            file.write(motion.placed_at(stored.trailer, file.tell()))
    return [*stored.left_out, *left_out]
