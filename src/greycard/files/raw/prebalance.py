"""Raw files whose data the camera has balanced already. LibRaw knows the same kinds, but rawpy does not say."""

from greycard.files.metadata import exif
from greycard.files.metadata.ifd import Buffer, Directory
from greycard.files.raw import dng
from greycard.files.raw.metadata import canon_box

_MAKER_NOTE = 37500
_NIKON_EXPOSURES, _CANON_EXPOSURES, _PENTAX_SETTINGS = 0xB0, 0x4021, 0x205


def is_prebalanced(data: Buffer, demosaiced: bool) -> bool:
    """Whether a file is a small raw by Nikon or Sony, or a multiple exposure by Nikon, Canon or Pentax."""
    tags = Directory.first(data)
    if dng.VERSION in tags:  # Its matrices and its neutral describe the data as they are stored.
        return False
    make = tags.text(exif.MAKE).upper()
    if demosaiced and make.startswith(("NIKON", "SONY")):
        return True
    details = tags.child(exif.EXIF)
    note, start = details.content(_MAKER_NOTE), getattr(details.entries.get(_MAKER_NOTE), "start", 0)
    if note.startswith(b"Nikon\0"):
        return Directory.first(note[10:]).content(_NIKON_EXPOSURES)[4:8] in (b"\1\0\0\0", b"\0\0\0\1")
    if note.startswith((b"AOC\0", b"PENTAX \0")):  # The second counts offsets from its own start.
        pentax = Directory(data, tags.layout, start + 6) if note[0] == ord("A") else Directory(note, tags.layout, 10)
        settings = pentax.content(_PENTAX_SETTINGS)
        return 10 < len(settings) < 25 and bool(settings[10] & 1)
    canon = (
        Directory(data, tags.layout, start) if make.startswith("CANON") else Directory.first(canon_box(data, b"CMT3"))
    )
    return bool(canon.numbers(_CANON_EXPOSURES)[1:2].any())
