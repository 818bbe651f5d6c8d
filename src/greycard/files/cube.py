"""A correction as a 3D look-up table in the .cube format, for video and photo editors."""

from os import PathLike
from pathlib import Path

import numpy as np

from greycard.colorimetry.correction import BaseCorrection, Correction
from greycard.errors import GreycardError
from greycard.files.atomic import atomic_path

SIZE = 33


def write_cube(path: str | PathLike[str], correction: BaseCorrection, *, overwrite: bool = False) -> None:
    """Write a table from stored values in the correction's space to balanced ones, both from 0 to 1."""
    if not isinstance(correction, Correction):
        raise GreycardError("a .cube table takes one light, since it knows colours and not places: leave out mixed")
    space = correction.space
    nodes = np.indices((SIZE, SIZE, SIZE)).reshape(3, -1).T[:, ::-1] / (SIZE - 1)  # Red changes fastest.
    table = correction.map_colours(nodes).clip(0, 1)
    header = (
        'TITLE "greycard white balance"\n'
        f"# Input and output: {space.name!a}{'' if space.rendered else ', linear sensor values'}\n"
        f"LUT_3D_SIZE {SIZE}\n"
    )
    with atomic_path(Path(path), overwrite=overwrite) as temporary:
        temporary.write_text(header + "%.6f %.6f %.6f\n" * SIZE**3 % tuple(table.ravel().tolist()), newline="\n")
