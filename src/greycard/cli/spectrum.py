"""`greycard spectrum`: the light's spectrum from a table of responses or from a photo."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from greycard.cli.options import Overwrite, Shared, with_shared_options
from greycard.cli.printing import Report
from greycard.cli.regions import parse_regions
from greycard.errors import GreycardError
from greycard.files.text import printable

if TYPE_CHECKING:
    from greycard.workflows.spectrum.recovery import Recovery

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xls", ".xlsx", "")


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


@with_shared_options("intent", "mixed", "match", "like", "lights", "loss", "method", "jobs", "scheduler")
def command(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A photo, or a table with one patch's responses a row.")],
    output: Annotated[Path, _option("FOLDER", "Where the tables and the plot go, or a name.csv.", "--output", "-o")],
    sensor: Annotated[
        str | None, _option("NAME|FILE", "The sensitivities: a file, smith-pokorny, cie-1931 or kodak-dcs200.")
    ] = None,
    lights: Annotated[
        list[str] | None,
        _option(
            "LIST",
            "What the light may be: daylight, incandescent, fluorescent, led, mixed, or files.  [default: any]",
        ),
    ] = None,
    weights: Annotated[
        list[str] | None, _option("FAMILY=ODDS", "How likely a family is beforehand; may be repeated.", "--weight")
    ] = None,
    surfaces: Annotated[str, _option("NAME|FILE", "What the surfaces may be: munsell, vrhel or a file.")] = "munsell",
    chart: Annotated[
        str | None, _option("NAME|FILE", "The patches' known reflectances: colorchecker or a file.")
    ] = None,
    patches: Annotated[
        list[str] | None,
        _option("NAME=WHERE", "A part of a photo to measure: X,Y,WIDTH,HEIGHT or a mask; may be repeated.", "--patch"),
    ] = None,
    grid: Annotated[str | None, _option("6x4", "Cut each --patch box into so many columns and rows.")] = None,
    noise: Annotated[
        float | None, _option("SHARE", "The noise, as a share of the mean response.  [default: 0.02]")
    ] = None,
    gain_sd: Annotated[float | None, _option("SHARE", "The doubt in each channel's gain.  [default: 0.04]")] = None,
    loss: Annotated[str, _option("NAME", "local-mass, quadratic, delta or asymmetric.")] = "local-mass",
    credible: Annotated[float, _option("SHARE", "The share of the posterior within each band.")] = 0.9,
    overwrite: Overwrite = False,
    *,
    shared: Shared,
) -> None:
    """Recover the light's spectrum and the reflectances of patches.

    Three channels do not determine a spectrum, so each curve comes with a credible band. Writes
    light.csv, light.png, families.csv, metrics.csv, and surfaces.csv or chart.png.

    \b
    Examples:
      greycard spectrum responses.csv --sensor camera.json -o lamp/
      greycard spectrum photo.dng --region chart=auto -o lamp/
      greycard spectrum photo.dng --patch wall=120,80,40,40 -o lamp/
    """
    from greycard.studies.spectrum_report import metric_lines, write_report
    from greycard.workflows.spectrum.recover_photo import recover_photo

    families = [part.strip() for each in lights or ["any"] for part in _split(each) if part.strip()]
    options = shared.judging()
    options |= {"lights": families, "weights": _weights(weights or []), "surfaces": surfaces}
    options |= {"chart": chart, "noise": noise, "gain_sd": gain_sd, "loss": loss, "credible": credible}
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        recovery = recover_photo(path, patches=_patches(patches or [], grid), sensor=sensor, **options)
    elif patches or grid or shared.regions:
        raise GreycardError("--patch, --grid and --region mark parts of a photo, but this is a table")
    else:
        recovery = _from_table(path, sensor or options.get("camera"), options)
    inputs = [Path(each) for each in (path, sensor, surfaces, chart, shared.camera, *families) if each]
    written = write_report(recovery, output, overwrite=overwrite, inputs=inputs)

    report = Report()
    for family, probability in recovery.families.items():
        report.line(f"{probability:4.0%}  {printable(family)}")
    notes = (f"note: {note}" for note in recovery.notes)
    for line in (*metric_lines(recovery), *notes, f"wrote {', '.join(map(str, written))}"):
        report.line(printable(line))


def _from_table(path: Path, sensor: Any, options: dict[str, Any]) -> "Recovery":
    from greycard.files.tables.responses import read_responses
    from greycard.workflows.spectrum.inputs import as_sensor
    from greycard.workflows.spectrum.options import RecoverKeywords
    from greycard.workflows.spectrum.recover import recover

    if sensor is None:
        raise GreycardError("a table of responses needs --sensor: a file of sensitivities, or a name such as cie-1931")
    sensitivities = as_sensor(sensor)
    responses, names = read_responses(path, len(sensitivities.curves), sensitivities.names)
    taken = {name: value for name, value in options.items() if name in RecoverKeywords.__optional_keys__}
    return recover(responses, sensor=sensitivities, **taken).named(names)


def _weights(values: list[str]) -> dict[str, float]:
    try:
        return {name.strip(): float(odds) for name, odds in (value.rsplit("=", 1) for value in values)}
    except ValueError:
        raise GreycardError(f"--weight takes FAMILY=ODDS, such as led=3, not {' '.join(values)!r}") from None


def _split(value: str) -> list[str]:
    return [value] if Path(value).is_file() else value.split(",")


def _patches(values: list[str], grid: str | None) -> dict[str, Any]:
    patches = {}
    for value in values:
        name, _, where = (part.strip() for part in value.partition("="))
        if not name or not where or name in patches:
            raise GreycardError(f"--patch takes NAME=WHERE with a name of its own, as wall=120,80,40,40, not {value!r}")
        (patches[name],) = parse_regions([f"grey={where}"])["grey"]  # Any kind would do: only the place is kept.
    if grid is None:
        return patches
    counts = re.fullmatch(r"([1-9]\d?)\s*[x×]\s*([1-9]\d?)", grid.strip().lower())
    if not counts or not patches or not all(isinstance(box, tuple) for box in patches.values()):
        raise GreycardError(f"--grid takes columns and rows, such as 6x4, and --patch boxes to cut; it got {grid!r}")
    from greycard.workflows.spectrum.recover_photo import cells

    return {
        f"{name} {number}": cell
        for name, box in patches.items()
        for number, cell in enumerate(cells(box, int(counts[1]), int(counts[2])), 1)
    }
