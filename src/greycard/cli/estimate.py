"""`greycard estimate`."""

import sys
from contextlib import closing
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING, Annotated

import typer

from greycard.cli.options import Paths, Shared, with_shared_options
from greycard.cli.printing import reporting
from greycard.errors import GreycardError
from greycard.files.text import kelvin_text, printable

if TYPE_CHECKING:
    from greycard.inference.estimate import Estimate
    from greycard.workflows.batch.files import Result

# The name comes last, so that rows can be printed as they arrive and no name is cut or wrapped.
_ROW = "{:>8} {:>7} {:>6} {:>6} {:>6}  {:<6} {:<16} {}{}"


@with_shared_options()
def command(
    paths: Paths,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a CSV table.")] = False,
    *,
    shared: Shared,
) -> None:
    """Find the light in photos, and in each frame of videos.

    The radius is the angle that holds the true light nine times in ten. For a rendered photo, such as a JPEG,
    the light is the cast that remains: 6500 K is none. A raw file's own setting is shown as shot.

    \b
    Examples:
      greycard estimate examples/warm.jpg
      greycard estimate examples/warm.jpg --mixed
      greycard estimate wedding/ --match --csv > lights.csv
    """
    from greycard.files.tables.results import csv_header, csv_line, json_line
    from greycard.workflows.batch.files import estimate_files

    if as_json and as_csv:
        raise GreycardError("--json and --csv are two formats: choose one")
    # On a terminal the rows show the progress themselves, unless they must wait for the whole shoot.
    bar = shared.match or not sys.stdout.isatty()
    with (
        shared.keywords() as options,
        reporting("Estimating", bar) as report,
        closing(estimate_files(paths, **report.hooks, **options)) as results,
    ):
        header = None if as_json else csv_header(shared.mixed) if as_csv else _header(shared.match)
        for result in results:
            if result.error is not None:
                report.error(result.path, result.error)
                if not (as_json or as_csv):
                    continue
            if header is not None:
                report.line(header)
                header = None
            if as_json or as_csv:
                report.line(json_line(result.as_dict()) if as_json else csv_line(result.as_dict(), shared.mixed))
            elif result.estimate is not None:
                report.line(_row(result, result.estimate, shared.match))


def _header(groups: bool) -> str:
    return _ROW.format("light", "Duv", "radius", "R gain", "B gain", "review", "as shot", "group  " * groups, "file")


def _row(result: "Result", light: "Estimate", groups: bool) -> str:
    shot = None if light.as_shot is None else replace(light, white=light.as_shot)
    name = printable(result.path) + ("" if result.time_s is None else f" at {result.time_s:.3f} s")
    row = _ROW.format(
        *_colour(light),
        "yes" if light.needs_review else "",
        "" if shot is None else f"{kelvin_text(shot.cct_kelvin)} {shot.duv:+.4f}",
        f"{result.group or '':>5}  " * groups,
        name,
    )
    notes = () if result.time_s else light.notes  # A video's are told once, with its first frame.
    parts = [
        _ROW.format(*_colour(each), "", "", " " * 7 * groups, f"  light {number}: {each.share:.0%} of the picture")
        for number, each in enumerate(light.lights if len(light.lights) > 1 else (), 1)
    ]
    return "\n".join([row, *parts, *(f"{'':9}{printable(note)}" for note in notes)])


def _colour(light: "Estimate") -> tuple[str, ...]:
    radius = f"{light.radius_deg:.1f}°" if isfinite(light.radius_deg) else ""
    return kelvin_text(light.cct_kelvin), f"{light.duv:+.4f}", radius, f"{light.gains[0]:.3f}", f"{light.gains[2]:.3f}"
