"""greycard calibrate"""

from pathlib import Path
from typing import Annotated

import typer

from greycard.cli.options import Overwrite, Paths, Shared, with_shared_options
from greycard.errors import GreycardError
from greycard.files.text import counted, printable


@with_shared_options(*set(Shared.__dataclass_fields__) - {"regions", "space", "black_level", "white_level", "camera"})
def command(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The profile to write, as .json.")],
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A CSV of file, r, g, b for the known lights."),
    ] = None,
    overwrite: Overwrite = False,
    *,
    shared: Shared,
) -> None:
    """Make a profile of one camera, for --camera.

    It learns from raw photos alone, and more from those whose light is known, through --truth or a grey --region.

    \b
    Example:
      greycard calibrate shoot/ -o my-camera.json
      greycard calibrate card-shots/ --region grey=2900,1900,200,200 -o my-camera.json
    """
    from greycard.files.atomic import check_free
    from greycard.files.stills import RAW_SUFFIXES
    from greycard.files.tables.ground_truth import read_ground_truth
    from greycard.workflows.calibrate import calibrate
    from greycard.workflows.labelled import photo_files

    if output.suffix.lower() != ".json":
        raise GreycardError(f"a profile is a .json file, not {output}")
    check_free(output, overwrite=overwrite)
    options, files = shared.judging(), photo_files(paths)
    files = [file for file in files if file.suffix.lower() in RAW_SUFFIXES] or files  # Not the JPEGs beside raws.
    lights = {} if truth is None else read_ground_truth(truth, files)
    space, regions = options.get("camera", options.get("space")), options.get("regions")
    camera = calibrate(files, [lights.get(file) for file in files], space=space, regions=regions)
    camera.save(output, overwrite=overwrite)
    known = len(files) if regions else len(lights)
    print(printable(f"Wrote {output} from {counted(len(files), 'photo')}, {known} with a known light."))
