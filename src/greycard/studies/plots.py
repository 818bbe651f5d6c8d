"""The pictures of a `Recovery`."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from greycard.colorimetry.chroma import white_from_uv
from greycard.colorimetry.spaces import SRGB
from greycard.files.text import printable
from greycard.inference.evidence.chart import ChartReading
from greycard.spectral.spectra import Spectra
from greycard.studies.publishing import BLUE, new_figure
from greycard.workflows.spectrum.recovery import Recovery

_MOST_SURFACES, _SURFACES_A_ROW = 8, 4
_MOST_FAMILIES = 8


def recovery_figure(recovery: Recovery, metrics: Sequence[str]) -> Figure:
    """Plot the light with its band and metrics, the families' probabilities and the first few surfaces."""
    surfaces = recovery.surfaces
    shown = min(recovery.surface_count, _MOST_SURFACES)
    rows = -(-shown // _SURFACES_A_ROW)
    notes = [fill(printable(f"{note[:1].upper()}{note[1:]}."), 135) for note in (", ".join(metrics), *recovery.notes)]
    if shown < recovery.surface_count:
        notes.append(f"The first {shown} of {recovery.surface_count} surfaces are shown.")
    caption = "\n".join(notes)
    heights = [3.4, *[1.8] * rows, 0.18 * (caption.count("\n") + 1)]
    figure = Figure(figsize=(10, sum(heights) + 0.9 + 0.6 * rows), layout="constrained")
    cells = figure.add_gridspec(len(heights), _SURFACES_A_ROW, height_ratios=heights)

    axes = figure.add_subplot(cells[0, :-1])
    _curve(axes, recovery.illuminant, recovery.illuminant_low, recovery.illuminant_high)
    axes.set(title=f"The light, with its {recovery.credible:.0%} band", ylabel="Relative power", ylim=(0, None))

    axes = figure.add_subplot(cells[0, -1])
    names, probabilities = zip(*list(recovery.families.items())[:_MOST_FAMILIES], strict=True)
    axes.barh(range(len(names)), probabilities, 0.35, color=BLUE)
    for row, (name, probability) in enumerate(zip(names, probabilities, strict=True)):
        axes.text(0.02, row - 0.22, f"{printable(name)[:20]} {probability:.0%}", parse_math=False)
    axes.set(title="Family", xlabel="Probability", xlim=(0, 1), ylim=(max(len(names), 4) - 0.5, -0.7), yticks=[])

    low, high = recovery.surfaces_low, recovery.surfaces_high
    for index in range(shown):
        axes = figure.add_subplot(cells[1 + index // _SURFACES_A_ROW, index % _SURFACES_A_ROW])
        _curve(axes, surfaces[index], low[index], high[index])
        name = printable(surfaces.names[index])[:24] if surfaces.names else f"patch {index + 1}"
        axes.set_title(name, parse_math=False, fontsize="medium")
        axes.set(ylim=(0, 1), ylabel="" if index % _SURFACES_A_ROW else "Reflectance")

    axes = figure.add_subplot(cells[-1, :])
    axes.set_axis_off()
    axes.text(0, 1, caption, va="top", fontsize=9, parse_math=False, in_layout=False)
    return figure


def chart_figure(reading: ChartReading) -> Figure:
    """Show the chart, balanced by its own greys, with the number and the outline of each patch that was read."""
    photo = reading.photo
    figure, axes = new_figure("The patches that were read; those crossed in red were left out", (9, 7))
    outlines = reading.outlines * photo.pixels.shape[1::-1]
    margin = 0.25 * np.ptp(outlines, axis=(0, 1)).max()
    (left, top), (right, bottom) = (outlines.min(axis=(0, 1)) - margin).clip(0), outlines.max(axis=(0, 1)) + margin
    part = photo.pixels[int(top) : int(bottom), int(left) : int(right), :3]
    step = max(part.shape) // 1000 + 1
    white = white_from_uv(reading.light.uv, photo.space)
    linear = np.nan_to_num(photo.space.decode(np.ascontiguousarray(part[::step, ::step]))) / white
    to_srgb = SRGB.rgb_from_xyz @ photo.space.xyz_from_rgb * white_from_uv((0, 0), photo.space)
    shown = linear @ (to_srgb / to_srgb.sum(axis=1, keepdims=True)).T
    shown /= 1.1 * (reading.responses[reading.used] / white).max()
    axes.imshow(SRGB.curve.encode(shown.clip(0, 1)).clip(0, 1), extent=(0, part.shape[1], part.shape[0], 0))
    for number, (outline, used) in enumerate(zip(outlines - (int(left), int(top)), reading.used, strict=True), 1):
        path = outline[[0, 1, 2, 3, 0] if used else [0, 2, 1, 3, 0, 1, 2, 3]]
        axes.plot(*path.T, color="lime" if used else "red", linewidth=1.2)
        axes.text(
            *outline.mean(axis=0), number, ha="center", va="center", bbox={"color": "white", "alpha": 0.7, "pad": 1}
        )
    axes.set_axis_off()
    return figure


def _curve(axes: Axes, middle: Spectra, low: Spectra, high: Spectra) -> None:
    axes.fill_between(middle.wavelengths_nm, low.values, high.values, color=BLUE, alpha=0.22, linewidth=0)
    axes.plot(middle.wavelengths_nm, middle.values, color=BLUE)
    axes.set(xlabel="Wavelength (nm)", xlim=middle.wavelengths_nm[[0, -1]])
