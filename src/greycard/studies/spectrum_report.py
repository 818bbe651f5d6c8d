"""Writing a `Recovery` as tables and a plot."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from greycard.errors import FileError
from greycard.files.atomic import atomic_path, check_free
from greycard.files.tables.reading import as_text
from greycard.studies.plots import recovery_figure, save_figure
from greycard.workflows.spectrum.recover import Recovery


def write_report(
    recovery: Recovery, output: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> list[Path]:
    """Write the light, the families, the surfaces and a plot, and return their paths.

    `output` is a folder, or the name of the light's CSV file. No file of `inputs` is ever replaced.
    """
    grid_nm, surfaces = recovery.wavelengths_nm, recovery.surfaces
    light = [recovery.illuminant, recovery.illuminant_low, recovery.illuminant_high]
    tables: dict[str, list] = {
        "light": [("wavelength_nm", "power", "low", "high"), *zip(grid_nm, *(s.values for s in light), strict=True)],
        "families": [("family", "probability"), *recovery.families.items()],
    }
    if recovery.surface_count:
        names = surfaces.names or [f"patch {number}" for number in range(1, len(surfaces.values) + 1)]
        curves = np.stack([surfaces.values, recovery.surfaces_low.values, recovery.surfaces_high.values], axis=1)
        tables["surfaces"] = [
            ("wavelength_nm", *(name + limit for name in names for limit in ("", " low", " high"))),
            *np.column_stack([grid_nm, curves.reshape(-1, len(grid_nm)).T]).tolist(),
        ]
    if output.suffix.lower() == ".csv":
        targets = [output, *(output.with_name(f"{output.stem}-{name}.csv") for name in list(tables)[1:])]
    else:
        targets = [output / f"{name}.csv" for name in tables]
    plot = targets[0].with_suffix(".png")
    kept = {path.resolve() for path in inputs}
    for target in (*targets, plot):
        if target.resolve() in kept:
            raise FileError(target, "is an input, which is never replaced; choose another output")
    check_free(*targets, plot, overwrite=overwrite)
    for target, rows in zip(targets, tables.values(), strict=True):
        with atomic_path(target, overwrite=overwrite) as path, path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([as_text(c) if isinstance(c, str) else f"{c:.6g}" for c in row] for row in rows)
    save_figure(recovery_figure(recovery), plot, overwrite=overwrite)
    return [*targets, plot]
