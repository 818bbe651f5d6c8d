"""RawTherapee: Temperature and Green in a .pp3 file."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np

from greycard import data
from greycard.colorimetry.spaces import SRGB
from greycard.errors import GreycardError
from greycard.files.editors.camconst import installed_matrices
from greycard.files.editors.edit import HAND_SET, Edit, beyond_range
from greycard.files.editors.editor import Balance, Editor, light_xyz
from greycard.files.editors.matrices import dcraw_matrix, first_directory
from greycard.files.raw import dng

_SECTION = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*\[([^\]\r\n]*)\][^\r\n]*", re.MULTILINE)
_LEAST_GREEN, _MOST_GREEN = 0.02, 10.0


@cache
def _locus(observer: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return every whole temperature, its (N, 3) linear sRGB, and that colour's angle from red to blue."""
    table = data.load("editors")
    kelvin = np.arange(table["kelvin"][0], table["kelvin"][-1] + 1)
    rgb = np.array([np.interp(kelvin, table["kelvin"], row) for row in SRGB.rgb_from_xyz @ table[observer].T]).T
    return kelvin, rgb, np.arctan2(rgb[:, 2], rgb[:, 0])


def temperature_and_green(xyz: np.ndarray, observer: str) -> tuple[int, float]:
    """Return RawTherapee's numbers for a light, under its TWO_DEGREES or TEN_DEGREES observer."""
    kelvin, locus, angles = _locus(observer)
    red, green, blue = SRGB.rgb_from_xyz @ xyz
    nearest = np.argmin(np.abs(angles - np.arctan2(blue, red)))  # No bisection: the locus jumps at 4000 K.
    locus_red, locus_green, locus_blue = locus[nearest]
    return int(kelvin[nearest]), locus_green / np.hypot(locus_red, locus_blue) * np.hypot(red, blue) / max(green, 1e-6)


def edit(old: bytes, xyz: np.ndarray, observer: str, *, overwrite: bool = False) -> Edit:
    """Set the balance for the light `xyz`."""
    kelvin, green = temperature_and_green(xyz, observer)
    notes = beyond_range(
        "RawTherapee", kelvin in _locus(observer)[0][[0, -1]] or not _LEAST_GREEN < green < _MOST_GREEN
    )
    values = {
        "Enabled": "true",
        "Setting": "Custom",
        "Temperature": str(kelvin),
        "Green": f"{min(max(green, _LEAST_GREEN), _MOST_GREEN):.4f}",
        "Equal": "1",
        "TemperatureBias": "0",
        "StandardObserver": observer,
    }
    setting = f"{kelvin} K, green {values['Green']}"
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    content, start, end = _with_section(old, newline)
    section = content[start:end]
    new = content[:start] + _with_values(section, values, newline) + content[end:]
    if new != old and _is_hand_set(section) and not overwrite:
        return Edit(setting, why_kept=HAND_SET)
    return Edit(setting, new, notes=notes)


def _with_section(content: bytes, newline: bytes) -> tuple[bytes, int, int]:
    """Return the content, given a White Balance section if it had none, and where that section's lines lie."""
    headers = list(_SECTION.finditer(content))
    if b"\0" in content or (not headers and re.search(rb"^\s*[^#\s]", content, re.MULTILINE)):
        raise GreycardError("is not a RawTherapee profile in UTF-8")
    if re.search(rb"\r[^\r\n]", content):
        raise GreycardError("ends its lines with a bare carriage return, which RawTherapee does not read")
    found = [n for n, header in enumerate(headers) if header[1].strip().lower() == b"white balance"]
    if len(found) > 1 or any(headers[n][1] != b"White Balance" for n in found):
        raise GreycardError("must have one section named exactly [White Balance], as RawTherapee writes it")
    if not found:
        content += newline * (2 - content.endswith(b"\n") if content else 0) + b"[White Balance]" + newline
        return content, len(content) - len(newline), len(content)
    ends = [header.start() for header in headers[1:]] + [len(content)]
    return content, headers[found[0]].end(), ends[found[0]]


def _entry(key: str) -> re.Pattern[bytes]:
    return re.compile(rb"^([ \t]*%s[ \t]*=[ \t]*)([^\r\n]*)" % key.encode(), re.MULTILINE)


def _is_hand_set(section: bytes) -> bool:
    def value(key: str, default: bytes) -> bytes:
        return [default, *(found[2] for found in _entry(key).finditer(section))][-1].strip().lower()

    if value("Enabled", b"true") == b"false":
        return True
    choice = value("Setting", b"camera")
    if not choice.startswith(b"aut"):
        return choice != b"camera"
    return re.fullmatch(rb"-?0(\.0*)?", value("TemperatureBias", b"0")) is None  # Automatic, but steered.


def _with_values(section: bytes, values: Mapping[str, str], newline: bytes) -> bytes:
    for key, value in values.items():
        section, count = _entry(key).subn(rb"\g<1>" + value.encode(), section)
        if not count:
            end = len(section.rstrip(b"\r\n"))
            section = section[:end] + newline + f"{key}={value}".encode() + section[end:]
    return section


def _tabled_matrix(balance: Balance, otherwise: np.ndarray | None) -> np.ndarray | None:
    return installed_matrices().get(balance.camera().name.upper(), otherwise)


def _light_by_dcraw(balance: Balance) -> np.ndarray:
    matrix = dcraw_matrix(balance.photo)
    if matrix is None:
        matrix = _tabled_matrix(balance, balance.camera().rgb_from_xyz)
    return light_xyz(matrix, balance.stored_neutral(restores_small_raws=True))


def _light_by_libraw(balance: Balance) -> np.ndarray:
    """From 5.11, LibRaw reads all but floats, and tables of cameras override the matrix of all but a linear DNG."""
    with first_directory(balance.photo) as tags:
        is_dng, floats = dng.VERSION in tags, dng.holds_floats(dng.sensor_directory(tags))
    if floats:
        return _light_by_dcraw(balance)
    listed, embedded = balance.sensor.libraw_matrices if is_dng else (balance.camera().rgb_from_xyz, None)
    matrix = _tabled_matrix(balance, listed)
    if embedded is not None and (matrix is None or balance.sensor.demosaiced):
        matrix = embedded
    return light_xyz(matrix, balance.stored_neutral(restores_small_raws=False))


def _version(name: str, light: Callable[[Balance], np.ndarray], observer: str, advice: str) -> Editor:
    return Editor(
        name,
        sidecar=lambda photo: photo.with_name(f"{photo.name}.pp3"),
        prepare=lambda balance: partial(edit, xyz=light(balance), observer=observer, overwrite=balance.overwrite),
        advice=f"These numbers are for RawTherapee {advice}.",
    )


_OLDER = "For older versions, use --for rawtherapee-5.10 or rawtherapee-5.9"
VERSIONS = (
    _version("rawtherapee", _light_by_libraw, "TWO_DEGREES", f"5.11 or later. {_OLDER}"),
    _version("rawtherapee-5.10", _light_by_dcraw, "TWO_DEGREES", "5.10"),
    _version("rawtherapee-5.9", _light_by_dcraw, "TEN_DEGREES", "5.9"),
)
