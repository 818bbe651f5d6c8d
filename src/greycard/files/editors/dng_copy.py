"""A copy of a DNG whose "as shot" light is a new one. Every editor starts from that."""

import shutil
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from greycard.errors import FileError, GreycardError
from greycard.files.editors.edit import HAND_SET, Edit
from greycard.files.editors.editor import Balance
from greycard.files.editors.lightroom import CRS, is_hand_set
from greycard.files.editors.matrices import first_directory
from greycard.files.editors.xmp import Packet
from greycard.files.metadata.ifd import BYTE, RATIONAL
from greycard.files.raw.dng import NEUTRAL, VERSION, WHITE_XY

_XMP = 700
_DENOMINATOR = 1_000_000


def write_copy(balance: Balance, writing: Callable[[], AbstractContextManager[Path]]) -> Edit:
    """Copy a DNG, with the balance as its AsShotNeutral, into the empty file that `writing` yields.

    The new values and a new first directory are appended, so no offset in the file moves. A balance
    chosen in Lightroom would hide the new one: it is reset with `overwrite`, and prevents the copy without.
    """
    source, neutral = balance.photo, balance.neutral / balance.neutral.max()
    setting = "as-shot neutral {:.4f}, {:.4f}, {:.4f}".format(*neutral)
    with first_directory(source) as tags:
        if VERSION not in tags:
            raise GreycardError("is not a DNG")
        data, layout, room = tags.data, tags.layout, tags.layout.offset.size
        entries = {
            tag: data[at.pointer + room - layout.entry.size : at.pointer + room] for tag, at in tags.entries.items()
        }
        link, xmp = data[tags.end : tags.end + room], tags.content(_XMP)
    try:
        packet = Packet(xmp)
    except GreycardError as error:
        raise FileError(source, f"its XMP {error}") from error
    if is_hand_set(packet) and not balance.overwrite:
        return Edit(setting, why_kept=HAND_SET)
    fractions = [number for value in neutral for number in (max(round(value * _DENOMINATOR), 1), _DENOMINATOR)]
    values = {NEUTRAL: (RATIONAL, 3, struct.pack(f"{layout.order}6I", *fractions))}
    if is_hand_set(packet) or (packet.get(CRS, "WhiteBalance") or "As Shot") != "As Shot":
        xmp = packet.updated(CRS, "crs", {"WhiteBalance": "As Shot"})
        values[_XMP] = (BYTE, len(xmp), xmp)
    entries.pop(WHITE_XY, None)  # A file may hold only one of the two.
    with writing() as target:
        shutil.copyfile(source, target)
        with target.open("r+b") as copy:
            for tag, (kind, count, content) in values.items():
                entries[tag] = layout.entry.pack(tag, kind, count, _append(copy, content))
            directory = layout.length.pack(len(entries)) + b"".join(entries[tag] for tag in sorted(entries))
            position = _append(copy, directory + link)
            copy.seek(room)  # Where the header points to the first directory.
            copy.write(layout.offset.pack(position))
    return Edit(setting)


def _append(file: BinaryIO, content: bytes) -> int:
    padding = file.seek(0, 2) % 2  # TIFF's offsets are even.
    file.write(bytes(padding) + content)
    return file.tell() - len(content)
