"""A copy of a DNG whose "as shot" light is a new one. Every editor starts from that."""

import shutil
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from greycard.errors import FileError, GreycardError
from greycard.files.atomic import atomic_path
from greycard.files.sidecars.edit import HAND_SET, LARGEST_BYTES, Edit
from greycard.files.sidecars.lightroom import CRS, is_hand_set
from greycard.files.sidecars.xmp import Packet

_XMP, _AS_SHOT_NEUTRAL, _AS_SHOT_WHITE_XY = 700, 50728, 50729
_BYTE, _RATIONAL = 1, 5
_DENOMINATOR = 1_000_000


def write_copy(source: Path, target: Path, neutral: np.ndarray, *, overwrite: bool = False) -> Edit:
    """Copy `source` with `neutral`, the camera's (3,) response to the light, as its AsShotNeutral.

    The new values and a new first directory are appended, so no offset in the file moves. A balance
    chosen in Lightroom would hide the new one: it is reset with `overwrite`, and prevents the copy without.
    """
    neutral = neutral / neutral.max()
    setting = "as-shot neutral {:.4f}, {:.4f}, {:.4f}".format(*neutral)
    try:
        with source.open("rb") as file:
            order, entries, link = _first_directory(file)
            packet = Packet(_xmp(file, order, entries))
    except OSError as error:
        raise FileError(source, f"cannot be read: {error.strerror}") from error
    except GreycardError as error:
        raise FileError(source, f"its XMP {error}") from error
    except (KeyError, struct.error) as error:
        raise FileError(source, "cannot be copied: it is damaged, or a 64-bit DNG") from error
    if is_hand_set(packet) and not overwrite:
        return Edit(setting, why_kept=HAND_SET)
    fractions = [number for value in neutral for number in (max(round(value * _DENOMINATOR), 1), _DENOMINATOR)]
    values = {_AS_SHOT_NEUTRAL: (_RATIONAL, 3, struct.pack(f"{order}6I", *fractions))}
    if is_hand_set(packet) or (packet.get(CRS, "WhiteBalance") or "As Shot") != "As Shot":
        xmp = packet.updated(CRS, "crs", {"WhiteBalance": "As Shot"})
        values[_XMP] = (_BYTE, len(xmp), xmp)
    entries.pop(_AS_SHOT_WHITE_XY, None)  # A file may hold only one of the two.
    with atomic_path(target, overwrite=overwrite) as temporary:
        shutil.copyfile(source, temporary)
        with temporary.open("r+b") as file:
            for tag, (kind, count, content) in values.items():
                entries[tag] = struct.pack(f"{order}HHII", tag, kind, count, _append(file, content))
            directory = struct.pack(f"{order}H", len(entries)) + b"".join(entries[tag] for tag in sorted(entries))
            position = _append(file, directory + link)
            file.seek(4)
            file.write(struct.pack(f"{order}I", position))
    return Edit(setting)


def _first_directory(file: BinaryIO) -> tuple[str, dict[int, bytes], bytes]:
    """Return the byte order, the entries by tag, and the link to the next directory."""
    order = {b"II*\0": "<", b"MM\0*": ">"}[file.read(4)]
    file.seek(*struct.unpack(f"{order}I", file.read(4)))
    entries = [file.read(12) for _ in range(*struct.unpack(f"{order}H", file.read(2)))]
    return order, {struct.unpack(f"{order}HHII", entry)[0]: entry for entry in entries}, file.read(4)


def _xmp(file: BinaryIO, order: str, entries: dict[int, bytes]) -> bytes:
    _, _, count, position = struct.unpack(f"{order}HHII", entries.get(_XMP, bytes(12)))
    file.seek(position)
    return file.read(min(count, LARGEST_BYTES)) if count > 4 else b""


def _append(file: BinaryIO, content: bytes) -> int:
    padding = file.seek(0, 2) % 2  # TIFF's offsets are even.
    file.write(bytes(padding) + content)
    return file.tell() - len(content)
