"""`greycard review`."""

from pathlib import Path
from typing import Annotated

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
from greycard.cli.printing import reporting
from greycard.files.text import counted, printable


@with_shared_options()
def command(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path(
        "review.html"
    ),
    strength: Strength = 1.0,
    warmth: Warmth = 0.0,
    kelvin: Kelvin = None,
    tint: Tint = None,
    decisions: DecisionsFile = None,
    overwrite: Overwrite = False,
    *,
    shared: Shared,
) -> None:
    """Write one web page that shows each photo before and after, the doubtful ones first.

    The page holds its pictures, so it can be moved or sent. With --match it shows the groups too, and with
    --mixed where each light falls.

    \b
    Example:
      greycard review wedding/ --match -o review.html
    """
    from greycard.app.review import write_review

    with shared.keywords() as options, reporting("Reviewing") as report:
        options |= {"decisions": decisions, **own_light(kelvin, tint, shared)}
        results = write_review(
            paths,
            output,
            strength=strength,
            warmth_mired=warmth,
            overwrite=overwrite,
            **report.hooks,
            **options,
        )
        for result in results:
            if result.error is not None:
                report.error(result.path, result.error)
        lights = [result.estimate for result in results if result.estimate is not None]
        doubtful = sum(light.needs_review for light in lights)
        report.line(f"Wrote {printable(output)}: {counted(len(lights), 'photo')}, {doubtful:,} to look at first.")
