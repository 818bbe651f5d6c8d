"""The options that mark known objects, shared by every command that estimates a light."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from greycard.errors import GreycardError

Regions = Annotated[
    list[str] | None,
    typer.Option(
        "--region",
        metavar="KIND=WHERE",
        help="Mark a known object; may be repeated. KIND is grey, skin, foliage, sky, fields, city or a file of "
        "reflectances. WHERE is a box X,Y,WIDTH,HEIGHT in pixels, a mask image, or all. "
        "For a ColorChecker, chart=auto, or its corners as chart=X1,Y1,...,X4,Y4.",
    ),
]
Faces = Annotated[
    bool, typer.Option("--faces/--no-faces", help="Find faces and use their skin. Turn off to measure skin colour.")
]
FaceModel = Annotated[
    Path | None,
    typer.Option(
        "--face-model", metavar="FILE", exists=True, dir_okay=False, help="Find faces with this YuNet .onnx file."
    ),
]


def parse_regions(values: Iterable[str] | None) -> dict[Any, Any]:
    """Turn the values of --region into `regions=`. Files are read here, once, and the result is picklable."""
    places: dict[str, list[Any]] = {}
    for value in values or ():
        kind, _, where = (part.strip() for part in value.partition("="))
        if not kind or not where:
            raise GreycardError(f"--region takes KIND=WHERE, such as grey=120,80,40,40 or sky=mask.png, not {value!r}")
        places.setdefault(kind, []).append(where if kind.lower() == "chart" else _place(where))
    if not places:
        return {}
    from greycard.workflows.regions import read_regions

    return read_regions(places)


def _place(where: str) -> Any:
    if where.lower() == "all":
        return True
    if not re.fullmatch(r"[-+\d.,; ()\[\]]+", where):
        return Path(where)
    try:
        x, y, width, height = (round(float(number)) for number in re.findall(r"[-+\d.]+", where))
    except ValueError:
        raise GreycardError(f"a box is four numbers, X,Y,WIDTH,HEIGHT, not {where!r}") from None
    return x, y, width, height
