"""Tables as people save them: any usual separator, decimal commas, titles, comments and blank rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import isfinite, nan
from os import PathLike
from pathlib import Path

import numpy as np

from greycard.errors import FileError
from greycard.files.blame import blamed
from greycard.files.tables.channels import channel_order

LARGEST_FILE_MB = 256

_SEPARATORS = "\t;|, "  # A tie goes to the first.
_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 50
_SAMPLE_CHARACTERS = 500
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,'’ \xa0\u202f]*(e[-+−]?\d+)?%?|nan|inf(inity)?)", re.IGNORECASE)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_LABEL = re.compile(r"#|no\.?|nr\.?|index|name|(sample|patch)?[\s_-]*(id|no\.?|number)?", re.IGNORECASE)
_UNIT = re.compile(r"|[(\[].*[)\]]|nm|%|-|a\.?u\.?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells of a table, as text without surrounding spaces.

    Attributes:
        path: Where it came from, for messages.
        header: The names of the columns; empty if there are none.
        rows: The rows below the header, all of one length.
        lines: The line in the file of each row.
        separator: What stood between cells.
    """

    path: str | PathLike[str]
    header: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def column(self, *names: str) -> int | None:
        """Return the column with the first of these names, whatever its letter case, spaces and hyphens."""
        header = [_plain(name) for name in self.header]
        for name in map(_plain, names):
            if header.count(name) > 1:
                raise FileError(self.path, f"two columns are named {self.header[header.index(name)]!r}")
            if name in header:
                return header.index(name)
        return None

    def numeric_columns(self) -> list[int]:
        """Return the columns that mostly hold numbers."""
        return _numeric_columns(self.rows)

    def numbers_rows(self, column: int) -> bool:
        """Whether a column of numbers only counts the rows, from 0 or from 1."""
        return set(self.numbers([column])[:, 0] - np.arange(len(self.rows))) in ({0}, {1})

    def channels(self, wanted: Sequence[str], besides: int | None = None) -> list[int]:
        """Return the column of each wanted channel, among the columns of numbers that do not label the rows."""
        names = self.header or [""] * len(self.rows[0])
        columns = [column for column in self.numeric_columns() if column != besides]
        if self.header:
            columns = [column for column in columns if not _LABEL.fullmatch(names[column])]
        elif len(columns) > len(wanted) and self.numbers_rows(columns[0]):
            columns = columns[1:]
        with blamed(self.path):
            return [columns[position] for position in channel_order([names[column] for column in columns], wanted)]

    def select(self, rows: Iterable[int]) -> "Sheet":
        """Return the table with only these rows."""
        chosen = list(rows)
        return replace(self, rows=[self.rows[row] for row in chosen], lines=[self.lines[row] for row in chosen])

    def numbers(self, columns: Iterable[int]) -> np.ndarray:
        """Return (rows, columns) finite numbers; "12%" is 0.12. Anything else is an error that gives its line."""
        chosen = list(columns)
        if chosen and self.rows and max(chosen) >= len(self.rows[0]):
            raise FileError(self.path, f"has {len(self.rows[0])} columns, but needs {max(chosen) + 1}")
        mark = self._decimal_mark
        values = np.array([[_number(row[column], mark) for column in chosen] for row in self.rows])
        values = values.reshape(len(self.rows), len(chosen))
        for row, position in np.argwhere(np.isnan(values))[:1]:
            column = chosen[position]
            cell, name = self.rows[row][column], self.header[column] if self.header else ""
            cause = f"{cell!r} is not a finite number" if cell else "the value is missing"
            if _EITHER_MARK.fullmatch(cell):
                cause = f"{cell!r} may have a decimal or a thousands mark; save it as plain comma-separated numbers"
            raise FileError(self.path, f"line {self.lines[row]}, column {name or column + 1}: {cause}")
        return values

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the table's unambiguous numbers use; None if 1,234 or 1.234 could be read either way."""
        columns = [[row[column] for row in self.rows] for column in self.numeric_columns()]
        for cell in chain(*columns):
            marks = re.findall("[.,]", cell)
            if marks and marks.count(marks[-1]) == 1 and is_number(cell) and not _EITHER_MARK.fullmatch(cell):
                return marks[-1]
        marked = [column for column in columns if any(map(_EITHER_MARK.fullmatch, column))]
        if self.separator != "," and any(re.fullmatch(r"\d{3}", cell) for cell in chain(*marked)):
            return None  # 987 above 1.044 looks like thousands.
        if any("," in cell for cell in chain(*marked)):
            return "," if self.separator == ";" else None
        return "."


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, in any country's spelling."""
    return bool(_NUMBER.fullmatch(cell))


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def read_text(path: str | PathLike[str]) -> str:
    """Return the content of a UTF-8 file of bounded size."""
    with blamed(path):
        if Path(path).stat().st_size > LARGEST_FILE_MB * 1e6:
            raise FileError(path, f"is larger than the limit of {LARGEST_FILE_MB} MB for a table")
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FileError(path, "is not UTF-8 text; save it as CSV UTF-8")
    return text


def read_cells(path: str | PathLike[str]) -> Sheet:
    """Read every row that is not blank, titles and header included. Rows end at their last filled cell."""
    text = read_text(path)
    starts = [line[:_SAMPLE_CHARACTERS] for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]]
    sample = "\n".join(start + '"' * (start.count('"') % 2) for start in starts)
    try:
        separator = max(_SEPARATORS, key=lambda separator: _fitness(sample, separator))
        rows = _split(text, separator)
    except csv.Error as error:
        raise FileError(path, f"is not a table: {error}") from error
    if not rows:
        raise FileError(path, "is empty")
    return Sheet(path, (), list(rows.values()), list(rows), separator)


def read_table(path: str | PathLike[str]) -> Sheet:
    """Read a CSV or similar table."""
    return as_sheet(read_cells(path))


def as_sheet(cells: Sheet) -> Sheet:
    """Find the header among the rows of `read_cells`, and drop titles, comments, totals and empty margins."""
    header_row, first = _find_header(cells.rows)
    header = [] if header_row is None else cells.rows[header_row]
    body = cells.select(
        index
        for index, row in enumerate(cells.rows[first:], first)
        if row != header and not (row[0].startswith("#") and not any(map(is_number, row[1:])))
    )
    while body.rows and _SUMMARY.fullmatch(body.rows[-1][0]):
        body = replace(body, rows=body.rows[:-1], lines=body.lines[:-1])
    if not body.rows:
        raise FileError(cells.path, "has no rows of data")
    width = len(header) or Counter(map(len, body.rows)).most_common(1)[0][0]
    for row, line in zip(body.rows, body.lines, strict=True):
        if len(row) > width:
            raise FileError(cells.path, f"line {line} has {len(row)} cells, but the table has {width} columns")
    margin = min(next(index for index, cell in enumerate(row) if cell) for row in [*body.rows, header] if row)
    names = tuple(name.removeprefix("#").strip() or name for name in header[margin:])
    return replace(body, header=names, rows=[(row + [""] * (width - len(row)))[margin:] for row in body.rows])


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _split(text: str, separator: str) -> dict[int, list[str]]:
    """Return the rows that are not blank, by line."""
    if separator == " ":
        text = re.sub(r"(?m)^ *# *", "#", text)
    reader, rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), {}
    for cells in reader:
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            rows[reader.line_num] = row
    return rows


def _fitness(sample: str, separator: str) -> tuple[int, int]:
    """Score a separator by the numbers that it sets free, then by the rows that it splits."""
    rows = [row for row in _split(sample, separator).values() if len(row) > 1]
    if separator == " ":  # Names hold spaces too, so only rows of numbers count.
        rows = [row for row in rows if all(is_number(cell) and cell[-1] != "," for cell in row[1:])]
        rows = [row for row in rows if is_number(row[0]) or "," not in "".join(row)]
        if re.search(r"\d *[;|\t]", sample) or any(row[0].endswith(",") for row in rows):
            return 0, 0
    return sum(is_number(cell) for row in rows for cell in row), len(rows)


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    sample = rows[-_SAMPLE_ROWS:]
    sample = sample[:: sum(map(len, sample)) // 10_000 + 1]
    filled = Counter(index for row in sample for index, cell in enumerate(row) if cell)
    numeric = Counter(index for row in sample for index, cell in enumerate(row) if is_number(cell))
    return sorted(index for index, count in numeric.items() if 2 * count >= filled[index])


def _find_header(rows: list[list[str]]) -> tuple[int | None, int]:
    """Return the index of the header, if there is one, and of the first row of data."""
    with_numbers = [row for row in rows[-_SAMPLE_ROWS:] if any(map(is_number, row))]
    lengths = Counter(map(len, with_numbers or rows))
    width = max(lengths, key=lambda length: (lengths[length], length))
    wide = [index for index, row in enumerate(rows[:_SAMPLE_ROWS]) if len(row) >= width] or [0]
    columns = _numeric_columns([row for row in with_numbers if len(row) == width])
    if not columns:
        return wide[0], wide[0] + 1
    is_numeric = {index: [is_number(rows[index][column]) for column in columns[:_SAMPLE_COLUMNS]] for index in wide}
    first = next((index for index in wide if all(is_numeric[index])), wide[-1] + 1)
    # A damaged row of data still starts with a number, which "nm,2700,3000" does not.
    above = [index for index in wide if index < first and not any(is_numeric[index][:1])]
    above = [index for index in above if not any(is_numeric[index])] or above
    if not above:
        return None, wide[0]
    has_units = len(above) > 1 and all(_UNIT.fullmatch(cell) for cell in rows[above[-1]])
    return above[-2 if has_units else -1], above[-1] + 1


def _number(cell: str, decimal_mark: str | None) -> float:
    """Return the value of a cell, or NaN if it is not a finite number."""
    try:
        value = float(cell if decimal_mark == "." else _respelled(cell, decimal_mark))
    except ValueError:
        try:
            value = float(_respelled(cell.removesuffix("%").rstrip(), decimal_mark)) / (100 if "%" in cell else 1)
        except ValueError:
            return nan
    return value if isfinite(value) and "_" not in cell else nan


def _respelled(cell: str, decimal_mark: str | None) -> str:
    """Spell a number as Python does, unless its mark is ambiguous."""
    cell = cell.replace("−", "-")
    if decimal_mark is None and _EITHER_MARK.fullmatch(cell):
        raise ValueError(cell)
    if _GROUPED[decimal_mark or "."].fullmatch(cell):
        cell = re.sub(rf"[^-\d{decimal_mark or '.'}]", "", cell)
    return cell.replace(",", ".")
