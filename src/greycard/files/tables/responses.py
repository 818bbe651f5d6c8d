"""Reading a table of sensor responses: one patch a row, one channel a column."""

from os import PathLike

import numpy as np

from greycard.files.tables.channels import RGB
from greycard.files.tables.reading import read_table


def read_responses(
    path: str | PathLike[str], channels: int, channel_names: tuple[str, ...] = ()
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the (patches, channels) responses in the sensor's order, and each patch's name if a column gives one."""
    sheet = read_table(path)
    unnamed = RGB if channels == 3 else [str(number + 1) for number in range(channels)]
    columns = sheet.channels(channel_names or unnamed)
    others = [column for column in range(len(sheet.rows[0])) if column not in columns]
    label = next((column for column in others if column not in sheet.numeric_columns()), 0 if 0 in others else None)
    names = () if label is None else tuple(row[label] or str(index) for index, row in enumerate(sheet.rows, 1))
    return sheet.numbers(columns), names
