"""`greycard classify`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greycard.cli.options import Overwrite, Paths, Shared, with_shared_options
from greycard.cli.printing import reporting
from greycard.files.text import printable

if TYPE_CHECKING:
    from greycard.inference.combine.known_lights import Classification

_MOST_SHOWN = 6


@with_shared_options("intent", "mixed", "match", "like", "lights", "loss", "method")
def command(
    paths: Paths,
    lights: Annotated[
        list[str],
        typer.Option(metavar="LIST", help="The lights: names, kelvin or spectrum files, as A,D65,4000,lamp.csv."),
    ],
    rule: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="posterior uses all the evidence. Hel-Or and Wandell's rules: paper (weighted votes), "
            "and all, brightest or object (the cluster nearest to those pixels).",
        ),
    ] = "posterior",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    cubes: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", file_okay=False, help="Write each light's .cube table, for the first photo's space."
        ),
    ] = None,
    overwrite: Overwrite = False,
    *,
    shared: Shared,
) -> None:
    """Say which of a few known lights lit each photo.

    A rendered photo, such as a JPEG, is taken to have been balanced for daylight (D65).
    `greycard balance --lights` applies the winner's correction.

    \b
    Examples:
      greycard classify examples/warm.jpg --lights A,FL2,4000,D65
      greycard classify line/ --lights lamps.csv --json
    """
    from greycard.files.tables.results import json_line
    from greycard.workflows.batch.classify import classify_files
    from greycard.workflows.batch.files import Result
    from greycard.workflows.cube import write_class_cubes

    with replace(shared, lights=lights).keywords() as options, reporting("Classifying") as report:
        for path, outcome in classify_files(paths, rule=rule, **report.hooks, **options):
            if as_json:
                report.line(json_line({"path": str(path)} | outcome.as_dict()))
            if isinstance(outcome, Result):
                report.error(path, str(outcome.error))
                continue
            if not as_json:
                report.line(_described(path, outcome))
            if cubes is not None:
                write_class_cubes(cubes, outcome, overwrite=overwrite)
                report.note(cubes, f"wrote a table for each light, in {outcome.estimate.space.name}")
                cubes = None


def _described(path: Path, result: "Classification") -> str:
    ranked = sorted(result.probabilities.items(), key=lambda pair: -pair[1])[:_MOST_SHOWN]
    shares = ", ".join(f"{name} {share:.0%}" for name, share in ranked)
    verdict = f"{result.best}" if result.fits else "none fits"
    return "\n".join(map(printable, [f"{path}: {verdict}  ({shares})", *(f"  {note}" for note in result.notes)]))
