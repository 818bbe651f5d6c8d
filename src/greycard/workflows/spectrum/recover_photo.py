"""The light's spectrum in a photo, and the reflectances of patches in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.sensitivities import as_rgb, camera_from_xyz
from greycard.inference.evidence.areas import areas_of, usable_pixels
from greycard.inference.posterior import Posterior
from greycard.inference.thumbnail import thumbnail
from greycard.spectral import builtin
from greycard.spectral.losses import Loss, as_loss
from greycard.spectral.marginal import per_channel
from greycard.spectral.models import GaussianPrior
from greycard.spectral.reflectance import reflectances
from greycard.spectral.sampling import sample_lights
from greycard.spectral.spectra import Spectra
from greycard.workflows.estimate import estimate
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import Options
from greycard.workflows.spectrum.inputs import (
    ANY_LIGHT,
    as_families,
    as_sensor,
    as_surfaces,
    light_model,
    surface_prior,
)
from greycard.workflows.spectrum.recover import LIGHTS_FOR_SURFACES, Recovery, doubts, recover

_SAMPLES = 8192
# A photo does not tell its exposure. Its mean is taken for mid grey, give or take a factor, unless
# that would make a patch brighter than white paper.
_MID_GREY, _WHITE_PAPER, _LOG_EXPOSURE_SD = 0.18, 0.9, 0.5


@dataclass(frozen=True, eq=False)
class _Colour:
    """A photo's posterior over the light's colour, as evidence about its spectrum."""

    posterior: Posterior
    sensors: np.ndarray
    space: Space

    def over(self, bases: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        whites = bases @ self.sensors.T
        return lambda weights: self.posterior.log_density(uv_from_white(np.abs(weights.mT @ whites), self.space))


def recover_photo(
    image: Image,
    *,
    patches: Mapping[str, Any] | None = None,
    sensor: Any = None,
    lights: Any = ANY_LIGHT,
    surfaces: Any = "munsell",
    chart: Any = None,
    noise: float = 0.02,
    loss: Loss | str = "quadratic",
    credible: float = 0.9,
    rng: np.random.Generator | int = 0,
    space: Space | str | None = None,
    order: str = "rgb",
    **as_estimate: Any,
) -> Recovery:
    """Condition the prior over spectra on the posterior that `estimate` finds for a photo.

    Args:
        image: A photo, best a raw one.
        patches: Names for the parts whose reflectance is wanted, each a box or a mask.
        sensor: The sensitivities behind a raw photo. By default those of its `Camera`, or else the
            CIE observer through the photo's matrix.
        chart: The known reflectance of each patch. The patches alone then decide the light.

    The other arguments are those of `recover` and `estimate`.
    """
    photo = load_photo(image, Options.of({"space": space, "order": order}))
    if photo.monochrome:
        raise GreycardError("the photo is grey, so it says nothing about the light's spectrum")
    sensitivities, names = _sensor_of(photo.space, sensor), tuple(map(str, patches or ()))
    if photo.space.rgb_from_xyz is None and sensor is not None:
        known = {field.name: getattr(photo.space, field.name) for field in fields(Space)}
        photo = replace(photo, space=replace(Space(**known), rgb_from_xyz=camera_from_xyz(sensitivities)))
    responses = np.array([_response(photo, name, where) for name, where in (patches or {}).items()]).reshape(-1, 3)
    caveats = _caveats(photo.space, sensor)
    if chart is not None:
        if not names:
            raise GreycardError("a chart in a photo needs patches, which say where it is")
        options = {"lights": lights, "chart": chart, "noise": noise, "loss": loss, "credible": credible, "rng": rng}
        found = recover(responses, sensor=sensitivities, **options)
        return found.named(names, caveats)

    surfaces = surfaces if isinstance(surfaces, GaussianPrior) else as_surfaces(surfaces)
    sensors, prior = light_model(sensitivities, as_families(lights), surfaces, None, None)
    light = estimate(photo, **as_estimate)
    if light.posterior is None:
        raise GreycardError("a spectrum needs a posterior, which only the methods bayes and gaussian give")
    rng = np.random.default_rng(rng)
    drawn = sample_lights(prior, _Colour(light.posterior, sensors, photo.space), _SAMPLES, rng, sees_intensity=False)

    linear = thumbnail(photo).reshape(-1, 3)
    mean_green = linear[:, 1].sum() / max(linear.any(axis=1).sum(), 1)
    white_green = max(mean_green / _MID_GREY, (responses / light.white).max(initial=1e-6) / _WHITE_PAPER)
    shapes = drawn.values[drawn.equally_likely(LIGHTS_FOR_SURFACES)]
    factors = white_green / (shapes @ sensors[1])
    under = shapes * (factors * rng.lognormal(0, _LOG_EXPOSURE_SD, len(shapes)))[:, None]
    noise_sd = np.maximum(per_channel(noise, 3), 1e-4) * _MID_GREY * white_green * light.white
    each = surface_prior(surfaces, prior, None)
    find_surfaces = partial(reflectances, responses, under, sensors, each, noise_sd, credible)
    if names:
        caveats += ("the exposure is unknown, so the level of each reflectance is less sure than its shape",)
    found = Recovery(drawn, as_loss(loss), credible, float(factors.mean()), find_surfaces, notes=doubts(drawn, 3))
    return found.named(names, caveats + light.notes)


def cells(box: tuple[float, float, float, float], columns: int, rows: int) -> list[tuple[float, float, float, float]]:
    """Return the middle of each cell of a chart that fills the box (x, y, width, height), row by row."""
    x, y, width, height = box[0], box[1], box[2] / columns, box[3] / rows
    return [
        (x + (column + 0.3) * width, y + (row + 0.3) * height, 0.4 * width, 0.4 * height)
        for row in range(rows)
        for column in range(columns)
    ]


def _sensor_of(space: Space, sensor: Any) -> Spectra:
    if sensor is not None and space.rendered:
        raise GreycardError(
            f"the photo is rendered as {space.name}, so a sensor's curves no longer describe it; "
            "leave the sensor out, or give a raw file, or a linear export with the space 'camera'"
        )
    if sensor is not None or space.sensitivities is not None:
        return as_rgb(as_sensor(space if sensor is None else sensor))
    observer = builtin.sensor("cie-1931")
    return replace(observer, values=np.linalg.solve(space.xyz_from_rgb, observer.values), names=("R", "G", "B"))


def _caveats(space: Space, sensor: Any) -> tuple[str, ...]:
    if space.rendered:
        return (
            "the photo was white balanced before, so this is a light that would give the cast that remains, "
            "not the light of the scene, for which use the raw file",
        )
    if sensor is None and space.sensitivities is None:
        return ("the camera's sensitivities are unknown, so the CIE observer stands in for them",)
    return ()


def _response(photo: Photo, name: str, where: Any) -> np.ndarray:
    areas = areas_of(where, photo.size, repr(name))
    pixels = np.vstack([np.empty((0, 3)), *(usable_pixels(photo, area) for area in areas)])
    if 2 * len(pixels) <= sum(len(area.points) for area in areas):
        raise GreycardError(f"the patch {name!r} is empty, or mostly clipped, black or transparent")
    return pixels.mean(axis=0)
