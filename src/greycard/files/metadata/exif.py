"""EXIF blocks: reading the few tags that matter, and moving the rest without harm."""

import struct
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from greycard.files.metadata.ifd import SHORT, Directory, Field, Layout, Tree, serialise

MAKE, MODEL, ORIENTATION, MODIFIED = 271, 272, 274, 306
WHITE_POINT, PRIMARIES = 318, 319
EXIF, GPS, INTEROP, MAKER_NOTE = 34665, 34853, 40965, 37500
CAPTURED, CAPTURED_FRACTION, COLOUR_SPACE, WIDTH, HEIGHT = 36867, 37521, 40961, 40962, 40963
_BALANCE_MODE = 41987
_THUMBNAIL_TAGS = ((513, 514), (273, 279))  # Offsets and lengths, as JPEG and as strips.
# What a TIFF's first directory says about the photo, as opposed to how its pixels are stored.
_DESCRIPTIVE = {269, 270, MAKE, MODEL, ORIENTATION, 282, 283, 285, 296, 305, MODIFIED, 315, 316, 18246, 18249, 33432}
_DESCRIPTIVE |= {WHITE_POINT, PRIMARIES, 50341, *range(40091, 40096)}
# Tags of the EXIF directory that some cameras and editors put in the first one.
_DESCRIPTIVE |= {33434, 33437, 34850, *range(34855, 34870), *range(36864, 37397), *range(41985, 42100)}
_MAKER_HEADER_SIZES = (0, 6, 8, 10, 12, 14)
_SELF_CONTAINED_NOTES = (b"OLYMPUS\0", b"OM SYSTEM", b"Nikon\0\2", b"FUJIFILM", b"Apple iOS", b"PENTAX \0", b"RICOH\0")


def orientation(tags: Directory) -> int:
    value = tags.integer(ORIENTATION, 1)
    return value if 1 <= value <= 8 else 1


def camera_name(tags: Directory) -> str | None:
    make, model = tags.text(MAKE), tags.text(MODEL)
    return (model if model.lower().startswith(make.lower().partition(" ")[0]) else f"{make} {model}".strip()) or None


def captured_at(tags: Directory) -> datetime | None:
    details = tags.child(EXIF)
    moment = (details.text(CAPTURED) or tags.text(CAPTURED) or tags.text(MODIFIED)).replace(":", "-", 2)
    fraction = details.text(CAPTURED_FRACTION)
    try:
        return datetime.fromisoformat(moment[:19] + (f".{fraction}" if fraction.isdecimal() else "")).replace(
            tzinfo=None
        )
    except ValueError:  # Cameras whose clock was never set write blanks or zeros.
        return None


def balance_mode(tags: Directory) -> Literal["auto", "manual"] | None:
    mode = tags.child(EXIF).integer(_BALANCE_MODE, tags.integer(_BALANCE_MODE, -1))
    return "auto" if mode == 0 else "manual" if mode == 1 else None


def marks_srgb(tags: Directory) -> bool:
    return tags.child(EXIF).integer(COLOUR_SPACE) == 1


def marks_adobe_rgb(tags: Directory) -> bool:
    """Whether the camera marked the photo as Adobe RGB, by the DCF rule or by Sony's value."""
    details = tags.child(EXIF)
    colour_space = details.integer(COLOUR_SPACE)
    return colour_space == 2 or (colour_space != 1 and details.child(INTEROP).text(1) == "R03")


def without_thumbnail(block: bytes) -> bytes:
    """Drop the thumbnail. Nothing moves, since maker notes point into the block."""
    tags = Directory.first(block)
    thumbnail = tags.following()
    if not thumbnail.entries:
        return block
    result = bytearray(block)
    tags.layout.offset.pack_into(result, tags.end, 0)
    for start_tag, size_tag in _THUMBNAIL_TAGS:
        start, size = thumbnail.integer(start_tag), thumbnail.integer(size_tag)
        if start > thumbnail.start and size > 0:
            tail = result[start + size :]
            result[start:] = bytes(size) + tail if tail.strip(b"\0\xff") else b""
    return bytes(result)


def made_upright(block: bytes, size: tuple[int, int]) -> bytes:
    """Say that the pixels are upright, and of `size` (height, width)."""
    tags, result = Directory.first(block), bytearray(block)
    details = tags.child(EXIF)
    for directory, tag, value in ((tags, ORIENTATION, 1), (details, HEIGHT, size[0]), (details, WIDTH, size[1])):
        entry = directory.entries.get(tag)
        if entry and entry.size in (2, 4) and value < 256**entry.size:
            struct.pack_into(tags.layout.order + ("H" if entry.size == 2 else "I"), result, entry.start, value)
    return bytes(result)


def fields(directory: Directory, skip: Collection[int] = ()) -> dict[int, Field | Tree]:
    return {tag: directory.field(tag) for tag in directory.entries if tag not in skip}


def description(tags: Directory) -> dict[int, Field | Tree]:
    """Return what a first directory and its children say about the photo."""
    tree = fields(tags, skip=tags.entries.keys() - _DESCRIPTIVE)
    details, interop = fields(tags.child(EXIF), skip=[INTEROP]), fields(tags.child(EXIF).child(INTEROP))
    children = {EXIF: details | ({INTEROP: interop} if interop else {}), GPS: fields(tags.child(GPS))}
    return tree | {tag: child for tag, child in children.items() if child}


def placed(tree: Tree, source: Directory, layout: Layout, start: int, following: int = 0) -> bytes:
    """Serialise `tree` for the offset `start`. Its maker note, which came from `source`, stays readable."""
    content = serialise(tree, layout, start, following)
    old = source.child(EXIF).entries.get(MAKER_NOTE)
    note = source.child(EXIF).content(MAKER_NOTE)
    at = content.find(note)
    if old is None or len(note) < 16 or at < 0 or note.startswith(_SELF_CONTAINED_NOTES):
        return content
    return content[:at] + _moved_maker_note(source, old.start, note, start + at) + content[at + len(note) :]


def _moved_maker_note(source: Directory, old_start: int, note: bytes, new_start: int) -> bytes:
    """Many makers count offsets from the start of the file; theirs all point behind the note's own directory."""
    data, footer = source.data, {b"II*\0": "<I", b"MM\0*": ">I"}.get(note[-8:-4])
    # Canon ends with the offset that the others count from, which is still true if an editor has moved the note.
    if footer and (stated := struct.unpack(footer, note[-4:])[0]) < 1 << 20:
        data, old_start = bytes(stated) + note, stated
    for header in _MAKER_HEADER_SIZES:
        for order in "<>":
            inner = Directory(data, Layout(order), old_start + header)
            if (
                not inner.start < inner.end <= old_start + len(note)
                or 24 * len(inner.entries) < inner.end - inner.start
            ):
                continue
            distant = [entry for entry in inner.entries.values() if entry.start != entry.pointer]
            inside = [entry for entry in distant if inner.end <= entry.start < old_start + len(note)]
            if not inside or any(entry.start < inner.end for entry in distant):
                continue
            moved = bytearray(note)
            for entry in inside:
                inner.layout.offset.pack_into(moved, entry.pointer - old_start, entry.start - old_start + new_start)
            if footer:
                struct.pack_into(footer, moved, len(note) - 4, new_start)
            return bytes(moved)
    return note


def block_of(tree: Tree, source: Directory) -> bytes:
    """Return a whole EXIF block that holds `tree`, in the byte order of `source`."""
    if not tree:
        return b""
    layout = Layout(source.layout.order)
    header = (b"II*\0" if layout.order == "<" else b"MM\0*") + layout.offset.pack(8)
    return header + placed(tree, source, layout, len(header))


def with_details(tree: Tree, changes: dict[int, Field | None]) -> Tree:
    """Return `tree` with tags of its EXIF directory set, or removed where the change is None."""
    details = tree.get(EXIF, {})
    assert not isinstance(details, Field)
    return {**tree, EXIF: {tag: field for tag, field in {**details, **changes}.items() if field is not None}}


def short(value: int) -> Field:
    return Field.of(SHORT, [value])
