"""Making a camera profile from photos."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import repeat
from os import PathLike
from typing import Any

from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space, SpaceName
from greycard.errors import FileError, GreycardError
from greycard.files.camera import Camera
from greycard.inference.calibration import Calibration, calibration_of
from greycard.inference.thumbnail import thumbnail
from greycard.workflows.inputs import Image
from greycard.workflows.labelled import as_sensor_photo
from greycard.workflows.mosaics import Pattern, black_offsets
from greycard.workflows.options import BalanceKeywords, Light, Options
from greycard.workflows.pipeline import light_of

_LARGEST_CARD_RADIUS_DEG = 2.0


def calibrate(
    images: Iterable[Image],
    lights: Iterable[Light] | None = None,
    *,
    space: Space | SpaceName | None = None,
    regions: Mapping[Any, Any] | None = None,
    pattern: Pattern | None = None,
) -> Camera:
    """Fit a profile to raw photos from one camera.

    The fit is tested on each photo in turn, left out. If that shows no gain, the profile moves nothing.

    Args:
        images: Raw files, or linear arrays. Varied scenes serve best.
        lights: For each image, its light as `balance` takes it, or None where it is not known.
        space: The camera's matrix and levels, for arrays and exports; by default an unknown sensor.
        regions: Where a grey card lies in every photo whose light is not given.
        pattern: The Bayer pattern, if the arrays are mosaics.
    """
    return fit_profile(images, lights, Options.of({"space": space, "regions": regions, "pattern": pattern}))[0]


def fit_profile(
    images: Iterable[Image], lights: Iterable[Light] | None, options: Options
) -> tuple[Camera, Calibration]:
    """Return what `calibrate` does, and the fit behind it."""
    first, thumbnails, whites = None, [], []
    for image, light in zip(images, repeat(None) if lights is None else lights, strict=lights is not None):
        photo = as_sensor_photo(image, options)
        first = first or photo
        if cause := _why_unusable(photo, first):
            raise _error(image, cause)
        if light is None and options.regions:
            light = light_of(photo, replace(options, faces=False))
            if light.radius_deg > _LARGEST_CARD_RADIUS_DEG:
                raise _error(
                    image, f"the region does not give the light: {'; '.join(light.notes) or 'mark it as grey'}"
                )
        thumbnails.append(thumbnail(photo))
        whites.append(None if light is None else light_of(photo, Options.of({"light": light}, BalanceKeywords)).white)
    if first is None:
        raise GreycardError("calibration needs at least one photo")
    fit, given = calibration_of(thumbnails, whites, first.space), options.space or options.camera or Camera()
    space = fit.space if fit.gains else given
    camera = Camera(
        space.rgb_from_xyz,
        name=first.camera_name or given.name,
        black_level=given.black_level + black_offsets(given),
        white_level=given.white_level,
        offset_uv=space.offset_uv,
        bias_uv=space.bias_uv,
        sensitivities=space.sensitivities,
    )
    return camera, fit


def _why_unusable(photo: Photo, first: Photo) -> str | None:
    if photo.space.rendered or photo.monochrome:
        return "calibration takes raw files or linear sensor data in colour, not rendered photos"
    if photo.camera_name != first.camera_name:
        return f"a profile is for one camera, but these photos come from {first.camera_name} and {photo.camera_name}"
    return None


def _error(image: Image, cause: str) -> GreycardError:
    return FileError(image, cause) if isinstance(image, str | PathLike) else GreycardError(cause)
