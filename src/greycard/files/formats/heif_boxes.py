"""The HEIF container (ISO/IEC 23008-12) as a table of items, which can be changed and written again."""

import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from greycard.errors import GreycardError

_TRUNCATED = "is truncated: the HEIF data stop before the end of the image"
_STRUCTURE = (b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip")
_TABLES = (b"pitm", b"iinf", b"iloc", b"iprp", b"iref", b"idat", b"grpl")


class Box(NamedTuple):
    kind: bytes
    content: bytes

    def __bytes__(self) -> bytes:
        return struct.pack(">I4s", 8 + len(self.content), self.kind) + self.content


@dataclass
class Item:
    """An image, a tile or a block of metadata.

    Attributes:
        kind: Its codec, or what else it is.
        data: Its content.
        label: Its name and any MIME type, each ended by a zero.
        hidden: Whether viewers are told not to show it.
        properties: In order, each with whether a reader must understand it.
        references: The items that it refers to, by the kind of reference.
        inline: Whether `data` lies among the tables, as Apple's readers expect of a grid.
    """

    kind: bytes
    data: bytes = b""
    label: bytes = b"\0"
    hidden: bool = False
    properties: dict[Box, bool] = field(default_factory=dict)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    inline: bool = False

    def find(self, kind: bytes, prefix: bytes | tuple[bytes, ...] = b"") -> bytes:
        """Return the content of the first such property."""
        return next(
            (box.content for box in self.properties if box.kind == kind and box.content.startswith(prefix)), b""
        )


class EntityGroup(NamedTuple):
    """Items that belong together, such as alternatives or a stereo pair."""

    kind: bytes
    number: int
    members: list[int]
    around: tuple[bytes, bytes]


@dataclass
class Container:
    """A file's items by number. `in_meta` and `beside_meta` are boxes that are carried along unread."""

    brands: bytes
    primary: int
    items: dict[int, Item]
    groups: list[EntityGroup] = field(default_factory=list)
    in_meta: list[Box] = field(default_factory=lambda: [Box(b"hdlr", bytes(8) + b"pict" + bytes(13))])
    beside_meta: list[Box] = field(default_factory=list)
    has_tracks: bool = False
    trailer: bytes = b""

    def referring(self, kind: bytes, target: int) -> list[int]:
        return [number for number, item in self.items.items() if target in item.references.get(kind, ())]

    def add(self, item: Item) -> int:
        number = 1 + max([0, *self.items, *(group.number for group in self.groups)])
        self.items[number] = item
        return number


class _Numbers(io.BytesIO):
    def take(self, size: int) -> int:
        content = self.read(size)
        if len(content) < size:
            raise GreycardError("is damaged: a table of its HEIF container is cut short")
        return int.from_bytes(content)


def _spans(data: bytes, start: int = 0) -> Iterator[tuple[bytes, int, int, int]]:
    """Yield each box's kind, and where it starts, where its content does, and where it ends."""
    while start + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        content = start + (16 if size == 1 else 8)
        end = start + (int.from_bytes(data[start + 8 : content]) if size == 1 else size or len(data) - start)
        if end < content:
            return
        yield kind, start, content, end
        start = end


def _boxes(data: bytes, start: int = 0) -> list[Box]:
    return [Box(kind, data[content:end]) for kind, _, content, end in _spans(data, start)]


def parse(data: bytes) -> Container:
    spans = list(_spans(data))
    meta = next(((content, end) for kind, _, content, end in spans if kind == b"meta"), None)
    if meta is None and any(kind in (b"moov", b"mini") for kind, *_ in spans):
        raise GreycardError("is a HEIF sequence or a minimised HEIF, kinds that greycard does not read")
    if meta is None or meta[1] > len(data):
        raise GreycardError(_TRUNCATED)
    listed = _boxes(data[meta[0] : meta[1]], 4)
    tables = dict.fromkeys(_TABLES, bytes(8)) | dict(listed)
    items = dict(map(_entry, _boxes(tables[b"iinf"], 8 if any(tables[b"iinf"][:1]) else 6)))
    end = max(meta[1], _fill(items, tables[b"iloc"], data, tables[b"idat"]))
    _associate(items, _boxes(tables[b"iprp"]))
    width = 4 if any(tables[b"iref"][:1]) else 2
    for kind, content in _boxes(tables[b"iref"], 4):
        numbers = _Numbers(content)
        references = items.get(numbers.take(width), Item(b"")).references.setdefault(kind, [])
        references += [numbers.take(width) for _ in range(numbers.take(2))]
    groups = []
    for kind, content in _boxes(dict(listed).get(b"grpl", b"")):
        numbers = _Numbers(content[4:])
        number, members = numbers.take(4), [numbers.take(4) for _ in range(numbers.take(4))]
        groups.append(EntityGroup(kind, number, members, (content[:4], numbers.read())))
    primary = int.from_bytes(tables[b"pitm"][4:])
    if primary not in items:
        raise GreycardError("is damaged: its HEIF container has no main image")
    foreign = (start for kind, start, *_ in spans if start >= end and kind not in _STRUCTURE[1:])
    end = next(foreign, spans[-1][3])
    own = [(kind, content, stop) for kind, start, content, stop in spans if start < end]
    return Container(
        data[spans[0][2] : spans[0][3]],
        primary,
        items,
        groups,
        in_meta=[box for box in listed if box.kind not in _TABLES],
        beside_meta=[Box(kind, data[content:stop]) for kind, content, stop in own if kind not in _STRUCTURE],
        has_tracks=any(kind == b"moov" for kind, *_ in own),
        trailer=data[end:],
    )


def _entry(box: Box) -> tuple[int, Item]:
    numbers = _Numbers(box.content)
    version, flags = numbers.take(1), numbers.take(3)
    number, _protection = numbers.take(4 if version > 2 else 2), numbers.take(2)
    kind = numbers.read(4) if version > 1 else b"mime"
    return number, Item(kind, label=numbers.read(), hidden=bool(flags & 1))


def _fill(items: dict[int, Item], table: bytes, data: bytes, inline: bytes) -> int:
    """Give each item its data, and return where the last of them ends in the file."""
    numbers, last, total = _Numbers(table), 0, 0
    version, _flags = numbers.take(1), numbers.take(3)
    (offset_size, length_size), (base_size, index_size) = divmod(numbers.take(1), 16), divmod(numbers.take(1), 16)
    width = 4 if version > 1 else 2
    for _ in range(numbers.take(width)):
        item = items.get(numbers.take(width), Item(b""))
        method, elsewhere, base = numbers.take(2 if version else 0), numbers.take(2), numbers.take(base_size)
        if method > 1 or elsewhere:
            raise GreycardError(
                "is a kind of HEIF whose data lie in other items or files, which greycard does not read"
            )
        source, parts = inline if method else data, []
        for _ in range(numbers.take(2)):
            numbers.take(index_size if version else 0)
            start, length = base + numbers.take(offset_size), numbers.take(length_size)
            if start + length > len(source):
                raise GreycardError(_TRUNCATED)
            parts.append(source[start : start + length] if length or not start else b"")
            last, total = max(last, 0 if method else start + length), total + len(parts[-1])
            if total > 16 * len(data) + (1 << 28):
                raise GreycardError("is damaged: its HEIF container lists far more data than it holds")
        item.data, item.inline = b"".join(parts), bool(method)
    return last


def _associate(items: dict[int, Item], boxes: list[Box]) -> None:
    properties = _boxes(dict(boxes).get(b"ipco", b""))
    for numbers in (_Numbers(content) for kind, content in boxes if kind == b"ipma"):
        version, size = numbers.take(1), 1 + (numbers.take(3) & 1)
        for _ in range(numbers.take(4)):
            item = items.get(numbers.take(4 if version else 2), Item(b""))
            for _ in range(numbers.take(1)):
                essential, index = divmod(numbers.take(size), 1 << 8 * size - 1)
                item.properties |= dict.fromkeys(properties[index - 1 : index], bool(essential))


def _pack(code: str, *numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}{code}", *numbers)


def _box(kind: bytes, head: bytes = b"", parts: Iterable[bytes | Box] = ()) -> bytes:
    return bytes(Box(kind, head + b"".join(map(bytes, parts))))


def serialise(container: Container) -> bytes:
    """Return the file, without tracks and trailer. References to items that are gone are dropped."""
    brands = [container.brands[start : start + 4] for start in range(0, len(container.brands), 4)]
    stills = {b"avis": b"avif", b"hevc": b"heic", b"hevx": b"heix", b"msf1": b"mif1"}
    head = _box(b"ftyp", parts=[stills.get(brand, brand) for brand in brands]) + b"".join(
        map(bytes, container.beside_meta)
    )
    start = len(head) + len(_meta(container, 0)) + 8
    data = [item.data for item in container.items.values() if not item.inline]
    return b"".join([head, _meta(container, start), _pack("I", 8 + sum(map(len, data))), b"mdat", *data])


def _meta(container: Container, start: int) -> bytes:
    items = container.items
    wide = max(items) > 0xFFFF
    code, version = "I" if wide else "H", bytes([wide, 0, 0, 0])
    indices = {box: index for index, box in enumerate({b: 0 for i in items.values() for b in i.properties}, start=1)}
    size, ends = 1 + (len(indices) > 127), [start, 0]
    entries, places, links, uses = [], [], [], []
    for number, item in sorted(items.items()):
        entries.append(
            _box(b"infe", bytes([2 + wide, 0, 0, item.hidden]), [_pack(code, number), bytes(2), item.kind, item.label])
        )
        for kind, targets in item.references.items():
            if targets := [target for target in targets if target in items]:
                links.append(_box(kind, _pack(code, number) + _pack("H", len(targets)) + _pack(code, *targets)))
        used = [(indices[box] | must << 8 * size - 1).to_bytes(size) for box, must in item.properties.items()]
        uses += [_pack(code, number) + bytes([len(used)]) + b"".join(used)] if used else []
    for number, item in items.items():
        if item.data:
            places.append(
                _pack(code, number) + _pack("H", item.inline, 0, 1) + _pack("I", ends[item.inline], len(item.data))
            )
            ends[item.inline] += len(item.data)
    groups = [
        _box(group.kind, group.around[0] + _pack("I", group.number, len(members), *members) + group.around[1])
        for group in container.groups
        if (members := [member for member in group.members if member in items]) == group.members or members[1:]
    ]
    inline = [item.data for item in items.values() if item.inline]
    associations = _box(b"ipma", bytes([wide, 0, 0, size - 1]) + _pack("I", len(uses)), uses)
    tables = [
        _box(b"pitm", version + _pack(code, container.primary)),
        _box(b"iinf", version + _pack(code, len(entries)), entries),
        _box(b"iref", version, links) * bool(links),
        _box(b"iprp", _box(b"ipco", parts=indices) + associations),
        _box(b"grpl", parts=groups) * bool(groups),
        _box(b"idat", parts=inline) * bool(inline),
        _box(b"iloc", bytes([1 + wide, 0, 0, 0, 0x44, 0]) + _pack(code, len(places)), places),
    ]
    return _box(b"meta", bytes(4), [*container.in_meta, *tables])
