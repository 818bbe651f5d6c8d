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
    It tests the fit on each photo in turn, left out, and moves nothing if that shows no gain.

    \b
    Example:
      greycard calibrate shoot/ -o my-camera.json
      greycard calibrate card-shots/ --region grey=2900,1900,200,200 -o my-camera.json
    """
    from greycard.files.ground_truth import read_ground_truth
    from greycard.files.stills import RAW_SUFFIXES
    from greycard.workflows.calibrate import fit_profile
    from greycard.workflows.labelled import photo_files
    from greycard.workflows.options import Options
    from greycard.workflows.outputs import Planner, writing

    if output.suffix.lower() != ".json":
        raise GreycardError(f"a profile is a .json file, not {output}")
    options, files = Options.of(shared.judging()), photo_files(paths)
    planned = Planner(filter(None, [*files, truth, shared.camera]), overwrite).output(output)
    files = [file for file in files if file.suffix.lower() in RAW_SUFFIXES] or files  # Not the JPEGs beside raws.
    lights = {} if truth is None else read_ground_truth(truth, files)
    camera, fit = fit_profile(files, [lights.get(file) for file in files], options)
    with writing(planned) as temporary:
        temporary.write_text(camera.as_json())
    known = len(files) if options.regions else len(lights)
    print(printable(f"Wrote {output} from {counted(len(files), 'photo')}, {known} with a known light."))
    if fit.before_deg is None:
        print("A leave-one-out error needs known lights, so the test was whether left-out photos get far likelier.")
    else:
        print(f"Leave-one-out error: {fit.before_deg:.2f} degrees before, {fit.after_deg:.2f} after.")
    if not fit.gains:
        print("That shows no gain, so the profile moves nothing.")
