"""`greycard sidecar`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from greycard.cli.options import (
    DecisionsFile,
    Kelvin,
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


@with_shared_options("mixed", "space", "black_level", "white_level")
def command(
    paths: Paths,
    editor: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="EDITOR",
            help="Such as lightroom, darktable, rawtherapee (5.11 or later), rawtherapee-5.10 or rawtherapee-5.9.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            file_okay=False,
            help="For DNG files, write a copy here with the new balance as shot, and no sidecar. Lightroom needs this.",
        ),
    ] = None,
    adobe_profile: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Adobe's .dcp for your camera, or a DNG converted from it: its matrices give Lightroom's numbers.",
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace a balance that was set before. A darktable history always stays."),
    ] = False,
    strength: Strength = 1.0,
    warmth: Warmth = 0.0,
    kelvin: Kelvin = None,
    tint: Tint = None,
    decisions: DecisionsFile = None,
    mixed: Annotated[bool, typer.Option("--mixed", hidden=True)] = False,  # So that the refusal can say why.
    *,
    shared: Shared,
) -> None:
    """Set the white balance of raw files in your editor's sidecars.

    Only the white balance changes: ratings, crops and all other edits stay, and so does a balance that you set
    by hand. JPEGs and other rendered photos are passed over. A sidecar takes one light: where a photo has two,
    that on the people.

    \b
    Examples:
      greycard sidecar wedding/ --for lightroom --match
      greycard sidecar studio/ --for rawtherapee --like card.CR3 --warmth 15
      greycard sidecar phone/ --for lightroom -o balanced-dngs/
    """
    from greycard.workflows.sidecar import editor_named, write_sidecars

    tally: Counter[str] = Counter()
    skipped: dict[str, list[Path]] = {}
    taste: dict[str, Any] = {"strength": strength, "warmth_mired": warmth, "overwrite": overwrite}
    with shared.keywords() as options, reporting("Writing sidecars") as report:
        options |= {"decisions": decisions, "mixed": mixed, **own_light(kelvin, tint, shared)}
        options |= {"editor": editor, "dng_copies": output, "adobe_profile": adobe_profile} | report.hooks
        for result in write_sidecars(paths, **taste, **options):
            if result.skipped is not None:
                skipped.setdefault(result.skipped, []).append(result.path)
            elif result.error is not None:
                report.error(result.path, result.error)
            elif result.kept is not None:
                tally["kept"] += 1
                report.note(result.path, f"kept as it is: {result.kept}")
            elif result.estimate is not None and result.target is not None:
                tally["copies" if result.target.suffix.lower() == ".dng" else "sidecars"] += 1
                doubt = "  (needs a look)" * result.estimate.needs_review
                report.line(f"{printable(result.target)}: {result.setting}{doubt}")
                for note in result.estimate.notes + result.notes:
                    report.note(result.path, note)
        for reason, photos in skipped.items():
            others = f" (and {counted(len(photos) - 1, 'other file')})" * (len(photos) > 1)
            (report.note if tally else report.error)(photos[0], f"skipped{others}: {reason}")
        done = tally["sidecars"] + tally["copies"]
        report.line(f"Set the white balance of {counted(done, 'photo')}; kept that of {tally['kept']:,}.")
        if tally["sidecars"]:
            report.line(editor_named(editor).advice)
