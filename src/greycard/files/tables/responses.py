"""Reading a table of sensor responses: one patch a row, one channel a column."""

import re
from dataclasses import replace
from os import PathLike

import numpy as np

from greycard.errors import FileError
from greycard.files.tables.reading import read_table

_COLOURS = {"red": "r", "green": "g", "blue": "b"}
_LABEL = re.compile(r"|#|no\.?|nr\.?|number|index|name|(sample|patch)?[\s_-]*(id|no\.?|number)?", re.IGNORECASE)


def read_responses(
    path: str | PathLike[str], channels: int, channel_names: tuple[str, ...] = ()
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the (patches, channels) responses, and the name of each patch if a column gives one.

    Columns named as the sensor's channels are taken by name. Otherwise the columns of numbers are
    taken in order, but for one that numbers the patches.
    """
    table = read_table(path)
    numeric = table.numeric_columns()
    short = replace(table, header=tuple(map(_short, table.header)))
    columns = [column for name in channel_names if (column := short.column(_short(name))) is not None]
    if len(set(columns)) < channels:
        columns = numeric
        if len(columns) > channels and not table.header and table.numbers_rows(columns[0]):
            columns = columns[1:]
        columns = [column for column in columns if not (table.header and _LABEL.fullmatch(table.header[column]))]
    if len(columns) != channels:
        wanted = f" ({', '.join(channel_names)})" if channel_names else ""
        raise FileError(
            path, f"has {len(columns)} columns of responses, but the sensor has {channels} channels{wanted}"
        )
    others = sorted(set(range(len(table.rows[0]))) - set(columns))
    label = next((column for column in others if column not in numeric), 0 if 0 in others else None)
    names = () if label is None else tuple(row[label] or str(index) for index, row in enumerate(table.rows, 1))
    return table.numbers(columns), names


def _short(name: str) -> str:
    return _COLOURS.get(name.lower(), name)
