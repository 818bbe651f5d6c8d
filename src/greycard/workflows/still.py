"""Balancing one still image file."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from greycard.colorimetry.curves import SRGB_CURVE
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import SRGB, Space, as_space
from greycard.errors import FileError
from greycard.files import icc, stills
from greycard.files.atomic import atomic_path, check_free
from greycard.files.convert import holds_16_bits
from greycard.files.picture import Picture
from greycard.files.raw import develop
from greycard.files.rendered import corrected
from greycard.inference.estimate import Estimate
from greycard.workflows.inputs import preview_side
from greycard.workflows.light import Light, correction_for, light_of

_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)


def balance_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    light: Light = None,
    strength: float = 1.0,
    warmth_mired: float = 0,
    quality: int | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    space: Space | str | None = None,
    max_megapixels: float = stills.MAX_MEGAPIXELS,
    **as_estimate: Any,
) -> Estimate:
    """Write a white-balanced copy of an image file, and return the light that was removed.

    Args:
        source: Any still image. A raw file is developed to sRGB.
        target: The file to write, in the format of its suffix. It is never `source`, by any name.
        light: The light to remove, as for `balance`; None to estimate it.
        strength: The share of the correction to make.
        warmth_mired: How much warmer than neutral the result looks.
        quality: 1 to 100 for lossy formats; by default it follows the source.
        overwrite: Whether an existing `target` may be replaced.
        threads: How many threads correct the pixels; by default one for each core.
        space: What the pixels hold, if the file is silent or wrong.
        max_megapixels: The size past which a file is refused from its header.
        **as_estimate: Options of `estimate`.

    Returns:
        The estimate. Its notes name whatever the copy lacks.
    """
    source, target = Path(source), Path(target)
    stills.check_quality(quality)
    source_format = stills.detect_format(source)
    if os.path.exists(target) and os.path.samefile(source, target):
        raise FileError(target, "is the input itself, which is never overwritten; choose another output")
    target_format = stills.format_of(target)
    check_free(target, overwrite=overwrite)
    dtype = _UINT16 if holds_16_bits(target_format) else _UINT8
    picture, found = _balanced(
        source, light, strength, warmth_mired, space, max_megapixels, dtype, threads, as_estimate
    )
    if picture.monochrome and source_format == target_format:
        with atomic_path(target, overwrite=overwrite) as temporary:
            shutil.copyfile(source, temporary)
        return found
    if not picture.space.rendered and dtype == _UINT8:  # Linear sensor values are of no use in 8 bits.
        picture = _developed_export(picture)
    left_out = stills.write_picture(picture, target, quality=quality, overwrite=overwrite)
    notes = [f"left out of the output: {name}" for name in left_out]
    if source_format == "heic" and target_format == "jpeg" and stills.output_suffix("photo.heic") == ".jpg":
        notes.append('written as JPEG, since writing HEIC needs an extra: pip install ".[heic]"')
    return _noted(found, notes)


def balanced_pixels(
    path: str | os.PathLike[str],
    *,
    light: Light = None,
    strength: float = 1.0,
    warmth_mired: float = 0,
    space: Space | str | None = None,
    max_megapixels: float = stills.MAX_MEGAPIXELS,
    threads: int | None = None,
    **as_estimate: Any,
) -> np.ndarray:
    """Return a file's balanced, upright (H, W, 3 or 4) pixels in its own type and space; a raw file's as 8-bit sRGB."""
    picture, _ = _balanced(
        Path(path), light, strength, warmth_mired, space, max_megapixels, _UINT8, threads, as_estimate
    )
    return np.ascontiguousarray(replace(picture, profile=None).photo().pixels)


def _balanced(
    path: Path,
    light: Light,
    strength: float,
    warmth_mired: float,
    space: Space | str | None,
    max_megapixels: float,
    raw_dtype: np.dtype,
    threads: int | None,
    as_estimate: dict[str, Any],
) -> tuple[Picture, Estimate]:
    given = None if space is None else as_space(space)
    long_side = preview_side(as_estimate.get("regions"))
    if stills.detect_format(path) != "raw":
        picture = stills.read_picture(path, space=given, max_megapixels=max_megapixels)
        preview = picture.photo(long_side)
        found = _noted(light_of(preview, light, **as_estimate), preview.notes)
        return corrected(picture, correction_for(found, strength, warmth_mired), threads), found

    from greycard.files.raw.sensor import open_sensor

    with open_sensor(path, given, max_megapixels) as sensor:
        preview = sensor.photo(long_side)
        found = _noted(light_of(preview, light, **as_estimate), preview.notes)
        white = np.ones(3) if sensor.monochrome else correction_for(found, strength, warmth_mired).white
        balanced = sensor.balanced(white)
    matrix = develop.srgb_from_balanced(sensor.space, white, sensor.calibration)
    pixels = develop.render(balanced, matrix, develop.brightening(preview, white, sensor.exposure_stops), raw_dtype)
    metadata = replace(sensor.metadata, icc=b"" if sensor.monochrome else icc.profile_of(SRGB))
    return Picture(pixels, "raw", metadata=metadata, lossless=False), found


def _noted(found: Estimate, notes: Iterable[str]) -> Estimate:
    return replace(found, notes=tuple(dict.fromkeys((*found.notes, *notes))))


def _developed_export(picture: Picture) -> Picture:
    """Render linear sensor values that have been balanced already."""
    pixels = develop.develop_photo(picture.photo(), np.ones(3), _UINT8)
    left_out = (*picture.left_out, *picture.native_names, "the linear sensor values, which were developed to sRGB")
    return Picture(pixels, "raw", metadata=replace(picture.metadata, icc=b""), left_out=left_out, lossless=False)


def displayable(photo: Photo, light: Estimate | None = None) -> np.ndarray:
    """Return (H, W, 3) uint8 sRGB of a preview: as it is (a raw one as shot), or balanced for `light`."""
    space, pixels = photo.space, np.ascontiguousarray(photo.pixels[..., :3])
    found = None if light is None or photo.monochrome else light_of(photo, light)
    if not space.rendered:
        white = found.white if found else develop.daylight(space) if photo.as_shot is None else photo.as_shot
        return develop.develop_photo(photo, np.ones(3) if photo.monochrome else white, _UINT8)
    if found:
        pixels = correction_for(found).apply(pixels)
    if space is SRGB and pixels.dtype == _UINT8:
        return pixels
    linear = cv2.transform(space.decode(pixels), np.linalg.solve(SRGB.xyz_from_rgb, space.xyz_from_rgb))
    return np.rint(SRGB_CURVE.encode(np.nan_to_num(linear).clip(0, 1)) * 255).astype(np.uint8)
