"""TIFF directories, the container of EXIF, of DNG tags and of a JPEG's list of further images."""

import mmap
import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from greycard.errors import GreycardError

Buffer: TypeAlias = bytes | bytearray | mmap.mmap

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, LONG8 = 1, 2, 3, 4, 5, 7, 10, 16
_TYPES = dict(enumerate(["u1", "u1", "u2", "u4", "u4", "i1", "u1", "i2", "i4", "i4", "f4", "f8", "u4"], start=1))
_TYPES |= {LONG8: "u8", 17: "i8", 18: "u8", 129: "u1"}


def _numbers_per_value(kind: int) -> int:
    return 2 if kind in (RATIONAL, SIGNED_RATIONAL) else 1


@dataclass(frozen=True, eq=False)
class Field:
    """A tag's TIFF type and stored numbers, two for each rational."""

    kind: int
    values: np.ndarray

    @classmethod
    def of(cls, kind: int, values: bytes | Collection[int]) -> "Field":
        return cls(kind, np.frombuffer(values, "u1") if isinstance(values, bytes) else np.array(values, _TYPES[kind]))

    @property
    def numbers(self) -> np.ndarray:
        values = self.values.astype(np.float64)
        if _numbers_per_value(self.kind) == 1:
            return values
        return np.divide(values[::2], values[1::2], out=np.zeros(len(values) // 2), where=values[1::2] != 0)


class Entry(NamedTuple):
    """Where a tag's values lie in its file."""

    kind: int
    start: int
    size: int
    pointer: int  # Where the entry holds `start`, or the values themselves if they fit.


class Layout(NamedTuple):
    """Byte order ("<" or ">"), and whether offsets are BigTIFF's."""

    order: str = "<"
    big: bool = False

    @property
    def offset(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def length(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def entry(self) -> struct.Struct:
        return struct.Struct(self.order + ("HHQQ" if self.big else "HHII"))


@dataclass(frozen=True, eq=False)
class Directory:
    """One directory of `data`. Values are read when asked for; what points outside `data` is absent."""

    data: Buffer
    layout: Layout = Layout()  # noqa: RUF009
    start: int = 0

    @classmethod
    def first(cls, data: Buffer) -> "Directory":
        """Return the first directory of a TIFF structure, or an empty one if `data` is none."""
        if len(data) < 16 or data[:2] not in (b"II", b"MM"):
            return cls(b"")
        layout = Layout("<" if data[:2] == b"II" else ">", big=data[2:4] in (b"+\0", b"\0+"))
        return cls(data, layout, layout.offset.unpack_from(data, layout.offset.size)[0])

    @cached_property
    def _positions(self) -> range:
        first, step = self.start + self.layout.length.size, self.layout.entry.size
        if self.start <= 0 or first > len(self.data):
            return range(0)
        count = min(self.layout.length.unpack_from(self.data, self.start)[0], (len(self.data) - first) // step, 4096)
        return range(first, first + count * step, step)

    @property
    def end(self) -> int:
        """Where the entries end, and the offset of the next directory lies."""
        return self._positions.stop

    @cached_property
    def _listed(self) -> dict[int, Entry]:
        entries, entry, room = {}, self.layout.entry, self.layout.offset.size
        for position in self._positions:
            tag, kind, count, offset = entry.unpack_from(self.data, position)
            if kind in _TYPES:
                size = count * int(_TYPES[kind][1]) * _numbers_per_value(kind)
                pointer = position + entry.size - room
                entries[tag] = Entry(kind, pointer if size <= room else offset, size, pointer)
        return entries

    @cached_property
    def entries(self) -> dict[int, Entry]:
        return {tag: entry for tag, entry in self._listed.items() if entry.start + entry.size <= len(self.data)}

    @property
    def cut_short(self) -> bool:
        """Whether the directory, or the values of one of its tags, lie past the end of `data`."""
        room_left = len(self.data) - max(self.start, self.end)
        return self.start > 0 and (room_left < self.layout.offset.size or len(self.entries) < len(self._listed))

    def __contains__(self, tag: int) -> bool:
        return tag in self.entries

    def content(self, tag: int) -> bytes:
        entry = self.entries.get(tag)
        return bytes(self.data[entry.start : entry.start + entry.size]) if entry else b""

    def field(self, tag: int) -> Field:
        kind = self.entries[tag].kind
        return Field(kind, np.frombuffer(self.content(tag), self.layout.order + _TYPES[kind]))

    def numbers(self, tag: int) -> np.ndarray:
        return self.field(tag).numbers if tag in self else np.empty(0)

    def integer(self, tag: int, default: int = 0) -> int:
        numbers = self.numbers(tag)
        return int(numbers[0]) if len(numbers) and np.isfinite(numbers[0]) else default

    def text(self, tag: int) -> str:
        return self.content(tag).partition(b"\0")[0].decode(errors="replace").strip()

    def child(self, tag: int) -> "Directory":
        return Directory(self.data, self.layout, self.integer(tag))

    def children(self, tag: int) -> list["Directory"]:
        return [Directory(self.data, self.layout, int(start)) for start in self.numbers(tag)[:16] if 0 < start < 2**62]

    def following(self) -> "Directory":
        offset = self.layout.offset
        linked = self.end and self.end + offset.size <= len(self.data)
        return Directory(self.data, self.layout, offset.unpack_from(self.data, self.end)[0] if linked else 0)


Tree: TypeAlias = Mapping[int, "Field | Tree"]


def serialise(tree: Tree, layout: Layout, start: int, following: int = 0) -> bytes:
    """Return a directory, then its values and its children, to be placed at the even offset `start`."""
    room = layout.offset.size
    table = bytearray(layout.length.pack(len(tree)))
    heap, heap_start = bytearray(), start + len(table) + len(tree) * layout.entry.size + room
    for tag, field in sorted(tree.items()):
        position = heap_start + len(heap)
        if position >= 256**room:
            raise GreycardError("the file would be too large for its format")
        if isinstance(field, Field):
            kind, count = field.kind, len(field.values) // _numbers_per_value(field.kind)
            content = field.values.astype(layout.order + _TYPES[kind]).tobytes()
        else:
            kind, count, content = LONG8 if layout.big else LONG, 1, serialise(field, layout, position)
        table += layout.entry.pack(tag, kind, count, 0)[:-room]
        if len(content) <= room:
            table += content.ljust(room, b"\0")
        else:
            table += layout.offset.pack(position)
            heap += content + b"\0" * (len(content) % 2)
    return bytes(table + layout.offset.pack(following) + heap)
