"""Balancing one still image file."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from greycard.colorimetry.correction import BaseCorrection
from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB
from greycard.files import stills
from greycard.files.formats.rendered import changes, corrected
from greycard.files.formats.stored import Request, StoredImage
from greycard.files.raw.develop import develop, develop_export, develop_photo
from greycard.inference.estimate import Estimate
from greycard.notes import Note, Topic, merged
from greycard.workflows.inputs import preview_side
from greycard.workflows.options import BalanceKeywords, Options
from greycard.workflows.outputs import copying
from greycard.workflows.pipeline import correction_for, light_of

_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)


def balance_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    quality: int | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    **keywords: Unpack[BalanceKeywords],
) -> Estimate:
    """Write a white-balanced copy of an image file, and return the light that was removed.

    Args:
        source: Any still image. A raw file is developed to sRGB.
        target: The file to write, in the format of its suffix. It is never `source`, by any name. In the
            same format and with no `quality`, a photo that needs no correction is copied byte for byte.
        quality: 1 to 100 for lossy formats; by default it follows the source.
        overwrite: Whether to replace an unchanged output of greycard's at `target`. No other file is ever replaced.
        threads: How many threads correct the pixels; by default one for each core.
        **keywords: Those of `balance`.

    Returns:
        The estimate. Its notes name whatever the copy lacks.
    """
    options = Options.of(keywords, BalanceKeywords)
    with copying(source, target, options, quality, overwrite=overwrite) as temporary:
        return write_balanced(Path(source), temporary, options, quality=quality, threads=threads)


def write_balanced(
    source: Path, target: Path, options: Options, *, quality: int | None, threads: int | None
) -> Estimate:
    """Do as `balance_file` does, given checked options and the planner's empty file to fill."""
    stills.check_quality(quality)
    source_format = stills.detect_format(source)
    target_format = stills.format_of(target)
    dtype = _UINT16 if target_format.deep else _UINT8
    stored, found, changed = _balanced(source, options, dtype, threads)
    if source_format == target_format.name and not changed and quality is None:
        shutil.copyfile(source, target)
        return found
    if not stored.space.rendered and dtype == _UINT8:  # Linear sensor values are of no use in 8 bits.
        stored = develop_export(stored)
    left_out = stills.write_stored(stored, target, quality=quality)
    notes = [Note(Topic.LEFT_OUT, f"left out of the output: {name}") for name in left_out]
    own = stills.FORMATS.get(source_format)
    if own and own.extra and not own.writable and target_format.name == "jpeg":
        words = f'written as JPEG, since writing {own.name.upper()} needs an extra: pip install ".[{own.extra[1]}]"'
        notes.append(Note(Topic.WRITING, words))
    return replace(found, notes=merged(found.notes, notes))


def balanced_pixels(path: str | os.PathLike[str], options: Options) -> np.ndarray:
    """Return a file's balanced, upright (H, W, 3 or 4) pixels in its own type and space; a raw file's as 8-bit sRGB."""
    stored, *_ = _balanced(Path(path), options, _UINT8, None)
    return np.ascontiguousarray(stored.shown(stored.pixels))


def _balanced(
    path: Path, options: Options, raw_dtype: np.dtype, threads: int | None
) -> tuple[StoredImage, Estimate, bool]:
    """Return the balanced image, its light, and whether its pixels differ from the file's."""
    space, camera, max_megapixels = options.space, options.camera, options.max_megapixels
    long_side = preview_side(options)
    if stills.detect_format(path) != "raw":
        stored = stills.read_stored(path, Request(max_megapixels), space, camera)
        preview = stored.photo(long_side)
        found = light_of(preview, options)
        correction = correction_for(found, options)
        if not changes(stored, correction):
            return stored, found, False
        stored = corrected(stored, correction, threads)
        return stored, replace(found, notes=merged(found.notes, stored.notes)), True

    from greycard.files.raw.sensor import open_sensor

    with open_sensor(path, camera or space, max_megapixels) as sensor:
        preview = sensor.photo(long_side)
        found = light_of(preview, options)
        return develop(sensor, preview, correction_for(found, options), raw_dtype), found, True


def displayable(photo: Photo, correction: BaseCorrection | None = None) -> np.ndarray:
    """Return (H, W, 3) uint8 sRGB of a preview: as it is (a raw one as shot), or corrected."""
    space, pixels = photo.space, np.ascontiguousarray(photo.pixels[..., :3])
    correction = None if photo.monochrome else correction
    if not space.rendered:
        return develop_photo(photo, correction)
    if correction:
        pixels = correction.apply(pixels)
    if space is SRGB and pixels.dtype == _UINT8:
        return pixels
    linear = space.decode(pixels) @ np.linalg.solve(SRGB.xyz_from_rgb, space.xyz_from_rgb).T.astype(np.float32)
    return np.rint(SRGB_CURVE.encode(np.nan_to_num(linear).clip(0, 1)) * 255).astype(np.uint8)
