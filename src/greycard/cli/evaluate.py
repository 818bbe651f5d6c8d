"""greycard evaluate"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greycard.cli.options import Shared, with_shared_options
from greycard.files.text import counted, printable

if TYPE_CHECKING:
    from greycard.studies.evaluation import Scores

_KEPT = {"faces", "face_model", "loss", "space", "black_level", "white_level", "camera"}


@with_shared_options(*set(Shared.__dataclass_fields__) - _KEPT)
def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET...", exists=True, help=".npz archives, or folders with a CSV of file, r, g, b."
        ),
    ],
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", "--methods", "-m", metavar="LIST", help="The methods to compare.  [default: all]"),
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="The CSV, if it lies elsewhere.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object for each data set and method.")
    ] = False,
    *,
    shared: Shared,
) -> None:
    """Measure the angular error of methods on photos whose lights are known.

    Images of more than 8 bits with no profile are taken for linear data from an unknown sensor.

    \b
    Example:
      greycard evaluate my-dataset/ --method bayes,grey-world --space camera --black-level 2048
    """
    from greycard.studies.evaluation import evaluate
    from greycard.workflows.labelled import labelled_photos
    from greycard.workflows.options import METHODS, Options

    options = Options.of(shared.judging())
    names = [name for group in methods for name in group.split(",")] if methods else METHODS
    for path in paths:
        photos = labelled_photos(path, truth, options)
        results = evaluate(photos, names, faces=shared.faces, face_model=shared.face_model, loss=options.loss)
        if as_json:
            for method, scores in results.items():
                print(json.dumps({"dataset": str(path), "method": method, **scores.as_dict()}))
        else:
            _print_table(path, results)


def _print_table(path: Path, results: dict[str, "Scores"]) -> None:
    summaries = {method: scores.as_dict() for method, scores in results.items()}
    print(printable(f"{path}: {counted(next(iter(summaries.values()))['photos'], 'photo')}, errors in degrees"))
    for kind in ("recovery", "reproduction"):
        names = ["mean", "median", "trimean", "best 25%", "worst 25%"] + ["coverage"] * (kind == "recovery")
        print(f"\n{kind:<16}" + "".join(f"{name:>11}" for name in names))
        for method, summary in summaries.items():
            cells = [f"{value:.2f}" for value in summary[kind].values()]
            cells.append("-" if summary["coverage"] is None else f"{summary['coverage']:.0%}")
            print(f"{method:<16}" + "".join(f"{cell:>11}" for cell in cells[: len(names)]))
    print()
