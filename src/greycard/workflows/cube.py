"""Exporting the correction of one photo or steady shot as a LUT."""

import os
from pathlib import Path
from typing import Any

from greycard.errors import FileError, GreycardError
from greycard.files.cube import write_cube
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import Paths, find_files
from greycard.workflows.batch.files import judge_for
from greycard.workflows.options import Options
from greycard.workflows.pipeline import correction_for


def export_cube(
    paths: Paths,
    target: Path,
    *,
    strength: float = 1.0,
    warmth_mired: float = 0,
    overwrite: bool = False,
    **options: Any,
) -> Estimate | None:
    """Write the LUT for the one file in `paths`, and return its light; None if the LUT exists and is kept.

    With `like` there may be many files, and the LUT is the reference's. `options` are those of `estimate_files`.
    """
    if target.suffix.lower() != ".cube":
        raise GreycardError(f"a LUT's name must end in .cube, which {target} does not")
    sources = find_files(paths)
    if len(sources) != 1 and options.get("like") is None:
        raise GreycardError(f"a LUT holds one correction, but there are {len(sources)} files: name one, or use --like")
    if os.path.lexists(target) and not overwrite:
        return None
    judge = judge_for(**options)
    if judge.like is not None and len(sources) != 1:
        light = judge.like
    elif sources[0].error is not None:
        raise FileError(sources[0].path, sources[0].error)
    else:
        light = judge.steady_light(sources[0].path)
    write_cube(
        target, correction_for(light, Options(strength=strength, warmth_mired=warmth_mired)), overwrite=overwrite
    )
    return light
