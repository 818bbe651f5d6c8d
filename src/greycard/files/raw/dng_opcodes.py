"""A DNG's opcodes: the corrections that it asks of every reader. Those that change each value by itself are made."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from greycard.files.metadata.ifd import Directory
from greycard.files.raw import dng

_STORED, _LINEAR, _DEMOSAICED = 51008, 51009, 51022  # The lists, by the stage of the values that they work on.
_VIGNETTE, _TABLE, _POLYNOMIAL, _GAIN_MAP, _ROW_DELTA, _COLUMN_DELTA, _ROW_SCALE, _COLUMN_SCALE = 3, *range(7, 14)
_NAMES = dict.fromkeys((1, 2, 14), "correction of lens distortion") | dict.fromkeys((4, 5), "repair of bad pixels")

# Given the values of some rows of an opcode's area, which rows of it they are, and which plane of it.
Change: TypeAlias = Callable[[np.ndarray, slice, int], np.ndarray]


@dataclass(frozen=True)
class Opcode:
    """A change to linear values, 0 at black and 1 at white, in part of the active area."""

    rows: range
    columns: range
    planes: range
    demosaiced: bool
    change: Change

    def apply(self, strip: np.ndarray, top: int, colours: np.ndarray | None) -> None:
        """Change (h, W, planes) values that start at row `top`. `colours` is (h, W) for a mosaic."""
        first, last = (
            len(range(self.rows.start, min(y, self.rows.stop), self.rows.step)) for y in (top, top + len(strip))
        )
        if first == last:
            return
        rows, part = self.rows[first:last], slice(first, last)
        area = np.s_[
            rows.start - top : rows[-1] + 1 - top : rows.step,
            self.columns.start : self.columns.stop : self.columns.step,
        ]
        for index, plane in enumerate(self.planes):
            if self.demosaiced and colours is not None:  # Interpolation hardly minds whether it comes before or after.
                sites = strip[..., 0][area]
                np.copyto(sites, self.change(sites, part, index), where=colours[area] == plane)
            elif plane < strip.shape[2]:
                sites = strip[..., plane][area]
                sites[...] = self.change(sites, part, index)


def _listed(page: Directory) -> Iterator[tuple[int, int, bytes]]:
    """Yield the list, the kind and the parameters of each opcode that LibRaw has not carried out."""
    for stage in (_STORED, _LINEAR, _DEMOSAICED):
        content, start = page.content(stage), 4
        while start + 16 <= len(content):
            kind, _, _, length = struct.unpack_from(">4I", content, start)
            if (stage, kind, page.integer(dng.COMPRESSION)) != (_LINEAR, _POLYNOMIAL, dng.LOSSY_JPEG):
                yield stage, kind, content[start + 16 : start + 16 + length]
            start += 16 + length


def read_opcodes(page: Directory, height: int, width: int) -> tuple[list[Opcode], tuple[str, ...]]:
    """Return the opcodes for an active area of this size, in order, and the names of those that cannot be made."""
    opcodes, left_out = [], []
    for stage, kind, body in _listed(page):
        if stage == _STORED or not (kind == _VIGNETTE or _TABLE <= kind <= _COLUMN_SCALE):
            left_out.append(f"the file's own {_NAMES.get(kind, f'correction by opcode {kind}')}")
        elif kind == _VIGNETTE:
            opcodes.append(Opcode(range(height), range(width), range(4), False, _vignette(body, height, width)))
        else:
            top, left, bottom, right, plane, planes, row_step, column_step = struct.unpack_from(">8I", body)
            if top >= bottom or left >= right:  # An empty area stands for the whole.
                top, left, bottom, right = 0, 0, height, width
            rows, columns = range(height)[top:bottom:row_step], range(width)[left:right:column_step]
            change = _change(kind, body[32:], (np.array(rows) + 0.5) / height, (np.array(columns) + 0.5) / width)
            opcodes.append(Opcode(rows, columns, range(4)[plane : plane + planes], stage == _DEMOSAICED, change))
    return opcodes, tuple(dict.fromkeys(left_out))


def _finite(body: bytes, kind: str, count: int, start: int) -> np.ndarray:
    numbers = np.frombuffer(body, kind, count, start).astype(np.float32)
    if not (count and np.isfinite(numbers).all()):
        raise ValueError("one of its opcodes holds impossible numbers")
    return numbers


def _change(kind: int, body: bytes, ys: np.ndarray, xs: np.ndarray) -> Change:
    """`ys` and `xs` are the places of the area's rows and columns, as shares of the image."""
    if kind == _GAIN_MAP:
        return _gain_map(body, ys, xs)
    count = int.from_bytes(body[:4])
    if kind == _TABLE:
        table = _finite(body, ">u2", count, 4) / 65535
        return lambda values, *_: table.take((values.clip(0, 1) * 65535 + 0.5).astype(np.intp), mode="clip")
    if kind == _POLYNOMIAL:
        terms = _finite(body, ">f8", count + 1, 4)
        return lambda values, *_: np.polyval(terms[::-1], values)
    by_row = kind in (_ROW_DELTA, _ROW_SCALE)
    numbers = _finite(body, ">f4", count, 4)[: len(ys if by_row else xs)]
    field = np.broadcast_to(numbers[:, None] if by_row else numbers, (len(ys), len(xs)))
    combine = np.add if kind in (_ROW_DELTA, _COLUMN_DELTA) else np.multiply
    return lambda values, rows, _: combine(values, field[rows])


def _gain_map(body: bytes, ys: np.ndarray, xs: np.ndarray) -> Change:
    rows, columns, row_spacing, column_spacing, row_origin, column_origin, planes = struct.unpack_from(">2I4dI", body)
    gains = _finite(body, ">f4", rows * columns * planes, 44).reshape(rows, columns, planes)
    if gains.min() <= 0:
        raise ValueError("its gain map holds impossible gains")
    down = _interpolation((ys - row_origin) / (row_spacing or 1), rows)
    wide = np.moveaxis(gains, 2, 0) @ _interpolation((xs - column_origin) / (column_spacing or 1), columns).T
    return lambda values, part, plane: values * (down[part] @ wide[min(plane, planes - 1)])


def _interpolation(positions: np.ndarray, count: int) -> np.ndarray:
    """Return (positions, count) weights of linear interpolation, held at both ends."""
    return (1 - np.abs(positions.clip(0, count - 1)[:, None] - np.arange(count))).clip(0).astype(np.float32)


def _vignette(body: bytes, height: int, width: int) -> Change:
    """The gain is a polynomial in the squared distance from a centre, which is 1 at the farthest corner."""
    *terms, x, y = _finite(body, ">f8", 7, 0)
    down, across = ((np.arange(n, dtype=np.float32) - at * (n - 1)) ** 2 for at, n in ((y, height), (x, width)))
    farthest, polynomial = down.max() + across.max(), np.array([*terms[::-1], 1], np.float32)
    return lambda values, rows, _: values * np.polyval(polynomial, (down[rows, None] + across) / farthest)
