"""greycard export"""

from pathlib import Path
from typing import Annotated

import typer

from greycard.cli.options import Overwrite
from greycard.errors import GreycardError
from greycard.files.text import printable


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model to write, as .onnx.")
    ] = Path("greycard.onnx"),
    camera: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A profile from `greycard calibrate`, or sensitivities.  [default: an unknown sensor]",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the estimator for sensor data as one ONNX file, for cameras and other languages.

    Its input `thumbnail` is 64 x 64 x 3 float32 linear RGB, with 0 at black and 1 at the clip. Its outputs are
    `posterior`, the probability of each of 64 x 64 `lights`, and `white`, the best of them.

    \b
    Example:
      greycard export -o awb.onnx --camera my-camera.json
    """
    from greycard.files.camera import Camera
    from greycard.workflows.export import exported_estimator
    from greycard.workflows.outputs import Planner, writing

    if output.suffix.lower() != ".onnx":
        raise GreycardError(f"the model is an .onnx file, not {output}")
    planned = Planner([camera] if camera else [], overwrite).output(output)
    model = exported_estimator(Camera.load(camera) if camera else Camera())
    with writing(planned) as temporary:
        temporary.write_bytes(model)
    print(printable(f"Wrote {output} for {camera or 'an unknown sensor'}."))
