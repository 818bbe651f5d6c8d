"""`greycard reproduce`: the experiments of the two papers behind greycard."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from greycard.cli.options import Overwrite


class Paper(StrEnum):
    BRAINARD_FREEMAN = "brainard-freeman"
    HEL_OR_WANDELL = "hel-or-wandell"


def command(
    paper: Annotated[Paper, typer.Argument(case_sensitive=False, help="Whose experiments to run.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the results go.")],
    overwrite: Overwrite = False,
) -> None:
    """Redraw a paper's figures, and set its numbers beside ours.

    The runs are seeded, and use only the spectra that ship with greycard.

    \b
    Example:
      greycard reproduce brainard-freeman -o paper/
    """
    study = import_module(f"greycard.studies.{paper.name.lower()}.experiments")
    print(study.reproduce(output, overwrite=overwrite))
