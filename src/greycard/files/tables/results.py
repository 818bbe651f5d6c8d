"""Result tables, as JSON lines and as CSV. Later versions may add fields, and never rename or drop one."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

from greycard.files.text import printable

RESULTS_VERSION = 1
_VECTORS = {
    "white": ("white_r", "white_g", "white_b"),
    "gains": ("gain_r", "gain_g", "gain_b"),
    "xy": ("x", "y"),
    "as_shot": ("as_shot_r", "as_shot_g", "as_shot_b"),
}
CSV_COLUMNS = (
    *("path", "time_s", *_VECTORS["white"], *_VECTORS["gains"], *_VECTORS["xy"], "cct_kelvin", "duv", "radius_deg"),
    *("needs_review", "faces", *_VECTORS["as_shot"], "group", "notes", "error", "version"),
)
_LIGHT_COLUMNS = tuple(f"light_{number}_{name}" for number in "123" for name in ("share", "cct_kelvin", "duv"))


def json_line(record: Mapping[str, Any]) -> str:
    """Return a record as one line of ASCII, from which any file name comes back exactly."""
    return json.dumps({**record, "version": RESULTS_VERSION}, allow_nan=False)


def csv_header(mixed: bool = False) -> str:
    """Return the names of the columns. A table of `mixed` light ends with those of each light."""
    return _csv_row(CSV_COLUMNS + _LIGHT_COLUMNS * mixed)


def csv_line(record: Mapping[str, Any], mixed: bool = False) -> str:
    """Return a record as one row under `csv_header`: `faces` is a count, and no cell is a live formula."""
    from greycard.files.tables.reading import as_text

    cells = {**record, "version": RESULTS_VERSION}
    for name, columns in _VECTORS.items():
        cells |= zip(columns, record.get(name) or (), strict=False)
    for number, light in enumerate(record.get("lights", ()), 1):
        cells |= {f"light_{number}_{name}": value for name, value in light.items()}
    if "error" not in record:
        cells |= {"faces": len(record["faces"]), "notes": " | ".join(record["notes"])}

    def text(value: Any) -> str:
        if isinstance(value, str):
            return as_text(printable(value))
        return "" if value is None else json.dumps(round(value, 6) if isinstance(value, float) else value)

    return _csv_row(text(cells.get(column)) for column in CSV_COLUMNS + _LIGHT_COLUMNS * mixed)


def _csv_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    # A spreadsheet that splits at semicolons would find new cells, and formulas, in a name that is not quoted.
    cells = list(cells)
    csv.writer(row, lineterminator="", quoting=csv.QUOTE_ALL if ";" in "".join(cells) else csv.QUOTE_MINIMAL).writerow(
        cells
    )
    return row.getvalue()
