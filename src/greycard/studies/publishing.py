"""What the reports share: figures that need no display, Markdown tables, and writing files."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from greycard.workflows.outputs import Output, Planner, writing

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"


def new_figure(title: str, size: tuple[float, float], mosaic: str = "a", **options: Any) -> tuple[Figure, Any]:
    """Return a figure with one panel for each letter of `mosaic`, and the panel or the list of them."""
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title)
    panels = [axes for _, axes in sorted(figure.subplot_mosaic(mosaic, **options).items())]
    return figure, panels if len(panels) > 1 else panels[0]


def markdown_table(title: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])
    return f"## {title}\n\n{''.join(lines)}"


def over_seeds(values: Iterable[float], style: str = ".3f") -> str:
    """Return the mean and the SD of one figure from runs that differ in their seed."""
    figures = list(values)
    return f"{np.mean(figures):{style}} ± {np.std(figures, ddof=1):{style}}"


def plan_study(folder: Path, figures: int, overwrite: bool) -> list[Output]:
    """Return leave to write the numbered figures, then results.md."""
    names = [*(f"figure-{number}.png" for number in range(1, figures + 1)), "results.md"]
    return [Planner(overwrite=overwrite).output(folder / name) for name in names]


def publish(outputs: Iterable[Output], contents: Iterable[Figure | str]) -> None:
    for output, content in zip(outputs, contents, strict=True):
        with writing(output) as temporary, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks shows as boxes.
            if isinstance(content, str):
                temporary.write_text(content, encoding="utf-8", newline="")
            else:
                content.savefig(temporary, dpi=110)
