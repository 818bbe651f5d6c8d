"""The options of every command that judges many files, declared once.

@with_shared_options()
def command(paths: Paths, *, shared: Shared) -> None:
    with shared.keywords() as options:
        results = estimate_files(paths, **options)
"""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from greycard.cli.regions import FaceModel, Faces, Regions, parse_regions
from greycard.errors import FileError, GreycardError

Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, and folders to search in depth.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace greycard's own earlier outputs, if nobody has changed them.")
]
Strength = Annotated[
    float, typer.Option(min=0, max=2, metavar="SHARE", help="How much of the correction to make; 1 is all of it.")
]
Warmth = Annotated[
    float, typer.Option(min=-200, max=200, metavar="MIRED", help="Leave the result warmer; 20 is gentle, -20 cooler.")
]
Kelvin = Annotated[
    float | None,
    typer.Option(min=2000, max=50000, metavar="K", help="Give the light's temperature yourself, as in Lightroom."),
]
Tint = Annotated[
    float | None,
    typer.Option(min=-150, max=150, metavar="N", help="With --kelvin: positive turns the picture magenta."),
]
DecisionsFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Apply what was decided in `greycard edit`."),
]
Intent = Annotated[
    Literal["natural", "neutral"] | None,
    typer.Option(
        case_sensitive=False,
        help="natural (the default) keeps wanted colour, such as a sunset's; neutral removes all of the light's.",
    ),
]
Mixed = Annotated[
    bool, typer.Option("--mixed", help="Give each part of a photo its own light, as where a lamp meets a window.")
]
Match = Annotated[bool, typer.Option("--match", help="Give the photos that share a light one white balance.")]
Like = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", exists=True, dir_okay=False, help="Take the light from this photo; --region then refers to it."
    ),
]
Lights = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST", help="Use the likeliest of these lights: names, kelvin or spectrum files, as A,D65."),
]
Method = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="bayes, gaussian, or a baseline: grey-world, white-patch, shades-of-grey, grey-edge."
    ),
]
Loss = Annotated[
    str | None, typer.Option(metavar="NAME", help="The loss to minimise: quadratic, delta, local-mass or asymmetric.")
]
SpaceName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What the files hold, whatever they say: srgb, display-p3, adobe-rgb, rec2020, prophoto, "
        "linear-srgb, acescg, "
        "or camera for linear raw exports.",
    ),
]
BlackLevel = Annotated[
    float | None, typer.Option(min=0, metavar="VALUE", help="The stored value of black, with --space or --camera.")
]
WhiteLevel = Annotated[
    float | None, typer.Option(min=0, metavar="VALUE", help="The stored value that clips, with --space or --camera.")
]
CameraFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="A profile from `greycard calibrate`, or sensitivities, for the raw files and linear exports.",
    ),
]
MaxMegapixels = Annotated[float, typer.Option(metavar="N", help="Refuse photos larger than this.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Files to work on at once.  [default: one a core]"),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers see the same files.")
]


@dataclass(frozen=True)
class Shared:
    """The shared options, as typed."""

    intent: Intent = None
    mixed: Mixed = False
    match: Match = False
    like: Like = None
    faces: Faces = True
    face_model: FaceModel = None
    regions: Regions = None
    lights: Lights = None
    method: Method = "bayes"
    loss: Loss = None
    space: SpaceName = None
    black_level: BlackLevel = None
    white_level: WhiteLevel = None
    camera: CameraFile = None
    max_megapixels: MaxMegapixels = 500
    jobs: Jobs = None
    scheduler: Scheduler = None

    def judging(self) -> dict[str, Any]:
        """Return the keywords that say how a light is found, with the files that they name read."""
        options: dict[str, Any] = {"intent": self.intent, "method": self.method, "faces": self.faces, "like": self.like}
        try:
            options |= {"loss": self.loss, "regions": parse_regions(self.regions) or None, **self._spaces()}
            if self.lights:
                from greycard.workflows.named_lights import resolve_lights

                options["lights"] = resolve_lights(self.lights)
        except FileError as error:  # A wrong call, since no photo has been looked at.
            raise GreycardError(str(error)) from error
        options |= {"face_model": self.face_model and self.face_model.absolute(), "max_megapixels": self.max_megapixels}
        options["mixed"] = self.mixed or None
        return {name: value for name, value in options.items() if value is not None}

    @contextmanager
    def keywords(self) -> Iterator[dict[str, Any]]:
        """Yield the keywords for `estimate_files` or `balance_files`, connected to the cluster if there is one."""
        options = self.judging() | {"jobs": self.jobs} | ({"match": True} if self.match else {})
        if self.scheduler is None:
            yield options
            return
        from greycard.workflows.batch.parallel import cluster

        with cluster(self.scheduler) as (executor, slots):
            yield options | {"executor": executor, "jobs": self.jobs or slots}

    def _spaces(self) -> dict[str, Any]:
        if self.space is None and self.camera is None:
            if self.black_level is not None or self.white_level is not None:
                raise GreycardError("a black or white level needs --space or --camera; try --space camera")
            return {}
        from greycard.colorimetry.spaces import as_space
        from greycard.files.camera import Camera

        return {
            "space": None if self.space is None else self._levelled(as_space(self.space)),
            "camera": None if self.camera is None else self._levelled(Camera.load(self.camera)),
        }

    def _levelled(self, space: Any) -> Any:
        black = space.black_level if self.black_level is None else self.black_level
        white = space.white_level if self.white_level is None else self.white_level
        if white is not None and not white > black:
            raise GreycardError(f"the white level, {white:g}, must be above the black level, {black:g}")
        return replace(space.as_plain(), black_level=black, white_level=white)


def own_light(kelvin: float | None, tint: float | None, shared: Shared) -> dict[str, Any]:
    """Return the keyword for --kelvin and --tint, if they are given."""
    if kelvin is None:
        if tint is not None:
            raise GreycardError("--tint needs --kelvin; for a JPEG, 6504 K with a tint of 10 changes nothing")
        return {}
    if shared.match or shared.like or shared.lights or shared.regions:
        raise GreycardError("--kelvin gives the light, which leaves nothing to --match, --like, --lights or --region")
    from greycard.colorimetry.temperature import Temperature

    return {"light": Temperature(kelvin, tint or 0.0)}


def with_shared_options(*omitted: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the fields of `Shared`, but for `omitted`, as options; it gets them as its argument `shared`."""
    added = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(Shared).parameters.values()
        if parameter.name not in omitted
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_options(**values: Any) -> None:
            shared = Shared(**{parameter.name: values.pop(parameter.name) for parameter in added})
            if len(paths := values.get("paths") or []) == 1 and os.path.isfile(paths[0]):  # It is read in this process.
                from greycard.inference.networks import open_early

                open_early("rendered", *["faces"] * shared.faces)
            command(**values, shared=shared)

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "shared"]
        with_options.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return with_options

    return decorate
