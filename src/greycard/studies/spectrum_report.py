"""Writing a `Recovery` as tables and pictures."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from greycard.errors import MissingExtraError
from greycard.files.tables.reading import as_text
from greycard.spectral.quality import Interval
from greycard.studies.plots import chart_figure, recovery_figure
from greycard.studies.publishing import publish
from greycard.workflows.outputs import Planner
from greycard.workflows.spectrum.recovery import Recovery

_METRICS = {
    "cct_kelvin": ("CCT (K)", ".0f"),
    "duv": ("Duv", ".4f"),
    "cri": ("CRI Ra", ".0f"),
    "rf": ("TM-30 Rf", ".0f"),
    "rg": ("TM-30 Rg", ".0f"),
}


def metric_lines(recovery: Recovery) -> list[str]:
    """Return each metric with its interval, or else what it needs."""
    lines = []
    try:
        for name, (label, style) in _METRICS.items():
            lines.append("{} {:{s}} ({:{s}} to {:{s}})".format(label, *getattr(recovery, name), s=style))
    except MissingExtraError as error:
        lines.append(str(error))
    return lines


def write_report(
    recovery: Recovery, output: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> list[Path]:
    """Write the light, its plot, the families, the metrics, the surfaces and the chart, and return their paths.

    `output` is a folder, or the name of the light's CSV file. No file of `inputs` is ever replaced.
    """
    grid_nm, surfaces, metrics = recovery.wavelengths_nm, recovery.surfaces, []
    with suppress(MissingExtraError):
        for name in _METRICS:
            metrics.append((name, *getattr(recovery, name)))
    light = [each.values for each in (recovery.illuminant, recovery.illuminant_low, recovery.illuminant_high)]
    contents: dict[str, Figure | str] = {
        "light.csv": _csv(("wavelength_nm", "power", "low", "high"), zip(grid_nm, *light, strict=True)),
        "light.png": recovery_figure(recovery, metric_lines(recovery)),
        "families.csv": _csv(("family", "probability"), recovery.families.items()),
        "metrics.csv": _csv(("metric", *Interval._fields), metrics),
    }
    if recovery.surface_count:
        names = surfaces.names or [f"patch {number}" for number in range(1, len(surfaces.values) + 1)]
        curves = np.stack([surfaces.values, recovery.surfaces_low.values, recovery.surfaces_high.values], axis=1)
        header = ("wavelength_nm", *(name + limit for name in names for limit in ("", " low", " high")))
        contents["surfaces.csv"] = _csv(header, np.column_stack([grid_nm, curves.reshape(-1, len(grid_nm)).T]).tolist())
    if recovery.chart is not None:
        contents["chart.png"] = chart_figure(recovery.chart)
    targets = [output / name for name in contents]
    if output.suffix.lower() == ".csv":
        others = (output.with_name(f"{output.stem}-{target.name}") for target in targets[2:])
        targets = [output, output.with_suffix(".png"), *others]
    sources = [str(path) for path in inputs]
    planner = Planner(sources, overwrite)
    publish([planner.output(target, private_as=sources[:1]) for target in targets], contents.values())
    return targets


def _csv(header: Iterable[str], rows: Iterable[Iterable[str | float]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(c) if isinstance(c, str) else f"{c:.6g}" for c in r] for r in (header, *rows))
    return text.getvalue()
