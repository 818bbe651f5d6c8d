"""Writing a `Recovery` as tables and a plot."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from greycard.files.tables.reading import as_text
from greycard.studies.plots import recovery_figure
from greycard.studies.publishing import publish
from greycard.workflows.outputs import Planner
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
    targets.append(targets[0].with_suffix(".png"))
    planner = Planner(inputs, overwrite)
    publish([planner.output(target) for target in targets], [*map(_csv, tables.values()), recovery_figure(recovery)])
    return targets


def _csv(rows: Iterable[Iterable[str | float]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(c) if isinstance(c, str) else f"{c:.6g}" for c in row] for row in rows)
    return text.getvalue()
