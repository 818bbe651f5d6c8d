"""Reading spectra: tables, rawtoaces JSON, Sekonic and UPRtek exports, IES TM-27 and Argyll .sp."""

import json
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from greycard.errors import FileError
from greycard.files.tables.reading import Sheet, as_sheet, is_number, read_cells, read_text
from greycard.spectral.spectra import Spectra

_PLAUSIBLE_NM = (100, 3000)
_METER_LABEL = re.compile(r"(?:spectral data\s*)?(\d{3,4})\s*\[?nm\]?", re.IGNORECASE)
_BAND_NAME = re.compile(r"(?:[a-z_ ]*)(\d{3,4}(?:[.,]\d+)?|\d(?:[.,]\d+)?e\+?0?[23])\s*(?:nm)?", re.IGNORECASE)
_LOST_NAME = re.compile(r"|n/?a|nan|-|#.+[!?]", re.IGNORECASE)
_WAVELENGTH_NAME = re.compile(r"wave|lambda|λ|^wl|\bnm\b", re.IGNORECASE)


def read_spectra(path: str | PathLike[str]) -> Spectra:
    """Return the (count, bands) spectra in a file, whose content tells its format."""
    text = read_text(path).strip()
    try:
        if text.startswith("{"):
            return _from_rawtoaces(text)
        if text.startswith("<") and ("SpectralData" in text or text.startswith("<?xml")):
            return _from_tm27(text, Path(path).stem)
        if "BEGIN_DATA_FORMAT" in text:
            return _from_cgats(text, Path(path).stem)
        cells = read_cells(path)
        return _from_meter(cells) or _from_table(as_sheet(cells))
    except FileError:
        raise
    except (ValueError, ElementTree.ParseError, RecursionError) as error:
        raise FileError(path, f"holds no usable spectra: {error}") from error


def _from_rawtoaces(text: str) -> Spectra:
    try:
        content = json.loads(text)["spectral_data"]
        samples, names = content["data"]["main"], content["index"]["main"]
        return Spectra(
            [float(key) for key in samples], np.array(list(samples.values()), float).T, tuple(map(str, names))
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("rawtoaces JSON needs spectral_data, with index.main and data.main") from error


def _from_tm27(text: str, name: str) -> Spectra:
    samples = ElementTree.fromstring(text).findall(".//{*}SpectralData")
    if not samples:
        raise ValueError("IES TM-27 XML needs SpectralData elements")
    wavelengths_nm = [float(sample.get("wavelength", "nan")) for sample in samples]
    return Spectra(wavelengths_nm, [[float(sample.text or "nan") for sample in samples]], (name,))


def _from_cgats(text: str, name: str) -> Spectra:
    """Read Argyll's .sp and .ti3, and other CGATS files with fields such as SPEC_380 or nm380."""
    text = re.sub(r"(?m)^\s*#.*", "", text)
    keywords = dict(re.findall(r'SPECTRAL_(START_NM|END_NM|BANDS|NORM)\s+"?([-+\d.eE]+)', text))
    blocks = [re.search(rf"(?s)BEGIN_{block}\s(.*?)END_{block}\b", text) for block in ("DATA_FORMAT", "DATA")]
    fields, cells = (re.findall(r'"[^"]*"|\S+', block[1]) if block else [] for block in blocks)
    bands = {
        index: float(match[1])
        for index, field in enumerate(fields)
        if (match := re.fullmatch(r"(?:SPEC(?:TRAL)?_?)?(?:NM_?)?(\d{3,4})", field, re.IGNORECASE))
    }
    if not bands or not cells or len(cells) % len(fields):
        raise ValueError(f"the file names {len(fields)} fields, {len(bands)} of them spectral, for {len(cells)} values")
    wavelengths_nm = np.array(list(bands.values()))
    if "START_NM" in keywords and "END_NM" in keywords:
        exact_nm = np.linspace(float(keywords["START_NM"]), float(keywords["END_NM"]), len(bands))
        if np.abs(exact_nm - wavelengths_nm).max() <= 1:  # Field names are rounded, but keywords can be stale.
            wavelengths_nm = exact_nm
    values = np.array(cells).reshape(-1, len(fields))[:, list(bands)].astype(np.float64)
    return Spectra(wavelengths_nm, values / (float(keywords.get("NORM", 1)) or 1), (name,) if len(values) == 1 else ())


def _from_meter(cells: Sheet) -> Spectra | None:
    """Read rows labelled as "380nm" or "Spectral Data 380[nm]". Of several blocks, the finest is taken."""
    blocks: list[dict[float, int]] = []
    for index, row in enumerate(cells.rows):
        if not any(map(is_number, row[2:])) and (match := _METER_LABEL.fullmatch(row[0])):
            if not blocks or float(match[1]) in blocks[-1]:
                blocks.append({})
            blocks[-1][float(match[1])] = index
    if not blocks:
        return None
    block = max(blocks, key=len)
    table = cells.select(block.values())
    table = replace(table, rows=[[*row, ""] for row in table.rows])
    return Spectra(list(block), table.numbers([1]).T, (Path(cells.path).stem,))


def _from_table(table: Sheet) -> Spectra:
    """Read one spectrum a column beside a column of wavelengths, or one a row under a row of them."""
    table = replace(table, rows=[[_without_unit(cell) for cell in row[:2]] + row[2:] for row in table.rows])
    numeric = table.numeric_columns()
    named = [column for column in numeric if table.header and _WAVELENGTH_NAME.search(table.header[column])]
    for column in named[:1] + numeric[:2]:  # A column of row numbers may come first.
        sample = table.select(index for index, row in enumerate(table.rows) if is_number(row[column]))
        if _are_wavelengths(sample.numbers([column])[:, 0], ordered=column not in named):
            others = [other for other in numeric if other != column and not (other == 0 and table.numbers_rows(0))]
            if not others:
                raise ValueError("there are wavelengths, but no column of values")
            names = tuple(table.header[other] for other in others) if table.header else ()
            return Spectra(table.numbers([column])[:, 0], table.numbers(others).T, names)
    if not table.header:
        table = replace(table.select(range(1, len(table.rows))), header=tuple(table.rows[0]))
    matches = {column: _BAND_NAME.fullmatch(name) for column, name in enumerate(table.header)}
    bands = {column: float(match[1].replace(",", ".")) for column, match in matches.items() if match}
    if not table.rows or not _are_wavelengths(np.array(list(bands.values())), ordered=True):
        raise ValueError("no column or row holds wavelengths in nm, such as 400, 410, 420")
    for column in sorted(set(numeric) - {0, *bands}):
        if min(bands) < column < max(bands) or _LOST_NAME.fullmatch(table.header[column]):
            raise ValueError(f"column {column + 1} is headed {table.header[column]!r}, which is no wavelength")
    return Spectra(
        list(bands.values()), table.numbers(bands), () if 0 in bands else tuple(row[0] for row in table.rows)
    )


def _without_unit(cell: str) -> str:
    return cell[:-2].rstrip() if cell[-2:].lower() == "nm" and is_number(cell[:-2].rstrip()) else cell


def _are_wavelengths(values: np.ndarray, *, ordered: bool) -> bool:
    steps = np.diff(values)
    plausible = len(values) > 1 and _PLAUSIBLE_NM[0] <= values.min() and values.max() <= _PLAUSIBLE_NM[1]
    return bool(plausible and (not ordered or (steps >= 0).all() or (steps <= 0).all()))
