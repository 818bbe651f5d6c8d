"""`greycard balance`."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from greycard.cli.options import (
    DecisionsFile,
    Kelvin,
    Overwrite,
    Paths,
    Shared,
    Strength,
    Tint,
    Warmth,
    own_light,
    with_shared_options,
)
from greycard.cli.printing import Report, reporting
from greycard.errors import GreycardError
from greycard.files.text import counted, kelvin_text, printable
from greycard.notes import Topic, has_topic

if TYPE_CHECKING:
    from greycard.workflows.batch.files import Result

_MOST_SKIPS_NAMED = 10


@with_shared_options()
def command(
    paths: Paths,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Where to write; for one input, also a file."),
    ] = None,
    strength: Strength = 1.0,
    warmth: Warmth = 0.0,
    kelvin: Kelvin = None,
    tint: Tint = None,
    decisions: DecisionsFile = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write photos as jpg, png, tif, webp, avif, heic or exr.")
    ] = None,
    quality: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Quality of lossy output.  [default: the input's]")
    ] = None,
    overwrite: Overwrite = False,
    cube: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the correction of one photo or steady shot as a .cube LUT."),
    ] = None,
    *,
    shared: Shared,
) -> None:
    """Write white-balanced copies of photos and videos.

    Each keeps its name, format and metadata; raws are developed to JPEG, and folders are mirrored.
    Copies that are done are skipped, so running a stopped command again finishes it.

    \b
    Examples:
      greycard balance examples/warm.jpg -o balanced
      greycard balance wedding/ -o balanced --match --warmth 15
      greycard balance indoors/ -o balanced --mixed
      greycard balance studio/ -o balanced --kelvin 5200 --tint 8
      greycard balance clip.mp4 --cube clip.cube
    """
    from greycard.workflows.batch.files import balance_files

    if output is None and cube is None:
        raise GreycardError("say where to write, as in -o balanced")
    with shared.keywords() as options, reporting("Balancing") as report:
        options |= {"decisions": decisions, **own_light(kelvin, tint, shared)}
        options |= {"strength": strength, "warmth_mired": warmth, "overwrite": overwrite}
        if output is not None:  # Checks the call, but writes nothing until the results are drawn.
            coding: dict[str, Any] = {"format": format, "quality": quality}
            results = balance_files(paths, output, **coding, **report.hooks, **options)
        if cube is not None:
            from greycard.workflows.cube import export_cube

            light = export_cube(paths, cube, on_note=lambda _: None, **options)  # It takes one file, or none.
            for note in () if light is None else light.notes:
                report.note(cube, note)
            report.line(printable(f"Wrote {cube}." if light else f"Skipped {cube}, which exists; see --overwrite."))
        if output is not None:
            with closing(results):
                _tell(results, output, report)


def _tell(results: Iterable["Result"], output: Path, report: Report) -> None:
    """Print what the user should know about each file, and then the totals."""
    from greycard.workflows.batch.discover import is_video

    counts: Counter[str] = Counter()
    groups = set()
    for result in results:
        if result.error is not None:
            report.error(result.path, result.error)
        elif result.estimate is None:
            counts.update(["skipped", str(result.reason)])
            if counts[str(result.reason)] <= _MOST_SKIPS_NAMED:
                report.note(result.path, f"skipped, as {result.target} {result.reason}")
        else:
            counts.update(written=1, doubtful=int(result.estimate.needs_review))
            groups.add(result.group)
            if result.target is not None and result.target.stem != result.path.stem and result.target != output:
                report.note(result.path, f"written as {result.target}, since another photo has the same name")
            if len(parts := result.estimate.lights) > 1:
                counts.update(mixed=1)
                listed = ", ".join(f"{kelvin_text(each.cct_kelvin)} ({each.share:.0%})" for each in parts)
                report.note(result.path, f"corrected for {len(parts)} lights: {listed}")
            elif not is_video(result.path):
                counts.update(unmixed=int(has_topic(result.estimate.notes, Topic.MIXED_LIGHT)))
            for note in result.estimate.notes or ("the light is uncertain",) * result.estimate.needs_review:
                report.note(result.path, note)
    lights = f", under {counted(len(groups - {None}), 'light')}" if groups - {None} else ""
    totals = [f"Balanced {counted(counts['written'], 'file')} into {printable(output)}{lights}."]
    if counts["mixed"]:
        totals.append(f"{counts['mixed']:,} had mixed light.")
    if counts["unmixed"]:
        totals.append(f"{counts['unmixed']:,} may have mixed light: try --mixed --overwrite.")
    if counts["doubtful"]:
        totals.append(f"{counts['doubtful']:,} may need a look: see greycard review.")
    if counts["skipped"]:
        totals.append(f"Skipped {counts['skipped']:,} done before with these settings.")
    if report.failures:
        totals.append(f"{report.failures:,} failed.")
    report.line(" ".join(totals))
