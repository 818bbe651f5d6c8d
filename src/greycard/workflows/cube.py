"""Exporting corrections as LUTs: that of one photo or steady shot, or those of known lights."""

import re
from pathlib import Path
from typing import Unpack

from greycard.colorimetry.correction import Correction
from greycard.errors import FileError, GreycardError
from greycard.files.cube import write_cube
from greycard.inference.combine.known_lights import Classification
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.discover import PathLike, Paths, suffix_of
from greycard.workflows.batch.jobs import Task, one_light, with_one_light
from greycard.workflows.batch.runner import Batch, CorrectingKeywords
from greycard.workflows.outputs import Output, Planner, writing
from greycard.workflows.pipeline import even_correction_for


def export_cube(
    paths: Paths, target: PathLike, *, overwrite: bool = False, **keywords: Unpack[CorrectingKeywords]
) -> Estimate | None:
    """Write the LUT for the one file in `paths`, and return its light; None if that LUT is there already.

    With `like` there may be many files, and the LUT is the reference's. The keywords are those of `balance_files`.
    """
    if suffix_of(target) != ".cube":
        raise GreycardError(f"a LUT's name must end in .cube, which {target} does not")
    batch = Batch(paths, keywords)
    batch.options.for_one_light("a .cube table")
    count = len(batch.tasks)
    if count != 1 and batch.like is None:
        raise GreycardError(f"a LUT holds one correction, but there are {count} files: name one, or use --like")
    task = with_one_light(batch.tasks[0], "a .cube table") if count == 1 else Task("", batch.options, batch.like)
    if task.error is not None:
        raise FileError(task.path, task.error)
    output = batch.planner(overwrite).output(target, task.path or None, batch.settings(task), named=True)
    if output.done:
        return None
    light = batch.like
    if count == 1:
        ((task, light),) = batch.each(one_light, [task])
    if light is None:
        raise FileError(task.path, str(task.error))
    _write(output, even_correction_for(light, task.options))
    return light


def write_class_cubes(folder: Path, result: Classification, *, overwrite: bool = False) -> list[Path]:
    """Write each light's correction table, for the classified image's space, as NAME.cube. Returns the paths."""
    targets: dict[str, Path] = {}
    for name in result.whites:
        stem = re.sub(r"[^\w.+-]+", "_", str(name)).strip(".")[:100] or "light"
        while stem.lower() in targets:
            stem += "_"
        targets[stem.lower()] = folder / f"{stem}.cube"
    planner = Planner(overwrite=overwrite)
    outputs = list(map(planner.output, targets.values()))  # All first: a set of old and new tables would mislead.
    for name, output in zip(result.whites, outputs, strict=True):
        _write(output, result.correction(name))
    return list(targets.values())


def _write(output: Output, correction: Correction) -> None:
    with writing(output) as temporary:
        write_cube(temporary, correction, overwrite=True)
