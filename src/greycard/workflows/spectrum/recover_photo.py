"""The light's spectrum in a photo, and the reflectances of patches in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from greycard.colorimetry.chroma import uv_from_white
from greycard.colorimetry.photo import Photo
from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.files.sensitivities import as_rgb, camera_from_xyz
from greycard.files.tables.channels import RGB
from greycard.inference.evidence.areas import areas_of, usable_pixels
from greycard.inference.evidence.chart import ChartReading, read_chart
from greycard.inference.evidence.chart_finder import chart_colours
from greycard.inference.posterior import Posterior
from greycard.inference.thumbnail import thumbnail
from greycard.notes import Note, Topic
from greycard.spectral import builtin
from greycard.spectral.losses import as_loss
from greycard.spectral.marginal import Evaluate, per_channel
from greycard.spectral.models import GaussianPrior
from greycard.spectral.reflectance import reflectances
from greycard.spectral.sampling import sample_lights
from greycard.spectral.spectra import Spectra
from greycard.workflows.inputs import Image, load_photo
from greycard.workflows.options import EstimateKeywords, Options
from greycard.workflows.pipeline import light_of
from greycard.workflows.spectrum.inputs import Source, as_sensor, as_surfaces
from greycard.workflows.spectrum.model import Model
from greycard.workflows.spectrum.options import PhotoKeywords, SpectrumOptions
from greycard.workflows.spectrum.recover import from_responses
from greycard.workflows.spectrum.recovery import LIGHTS_FOR_SURFACES, Recovery, doubts

_SAMPLES = 8192
_LONG_SIDE = 2000  # In a smaller copy, a patch's surroundings bleed into it.
# A photo does not tell its exposure. Its mean is taken for mid grey, give or take a factor, unless
# that would make a patch brighter than white paper. A chart tells it, but for how the light falls.
_MID_GREY, _WHITE_PAPER, _LOG_EXPOSURE_SD, _LOG_SD_BESIDE_CHART = 0.18, 0.9, 0.5, 0.2
# No matrix turns the observer into a camera, so patches are further off. But the matrix defines the light's colour,
# as it does for `estimate`, so there is little doubt in the gains.
_STAND_IN: dict[str, Any] = {"noise": 0.04, "gain_sd": 0.015}


@dataclass(frozen=True, eq=False)
class _Colour:
    """A photo's posterior over the light's colour, as evidence about its spectrum."""

    posterior: Posterior
    sensors: np.ndarray
    space: Space

    def over(self, bases: np.ndarray) -> Evaluate:
        whites = self.sensors @ bases.mT
        return lambda weights, gains: self.posterior.log_density(
            uv_from_white(np.abs(gains * (whites @ weights)).mT, self.space)
        )


def recover_photo(
    image: Image,
    *,
    patches: Mapping[str, Any] | None = None,
    sensor: Source | Space | None = None,
    **keywords: Unpack[PhotoKeywords],
) -> Recovery:
    """Condition the prior over spectra on a chart in a photo, or else on the posterior that `estimate` finds for it.

    Args:
        image: A photo, best a raw one.
        patches: Names for the parts whose reflectance is wanted, each a box or a mask.
        sensor: The sensitivities behind a raw photo. By default those of its `Camera`, or else the
            CIE observer through the photo's matrix.

    The keywords are those of `recover` and `estimate`. `regions={"chart": "auto"}` finds a ColorChecker. For any
    other chart, `chart` gives the reflectance of each of `patches`.
    """
    judging = Options.of({key: keywords.get(key) for key in EstimateKeywords.__optional_keys__ - {"loss"}})
    judging.for_one_light("recovering a spectrum")
    options = SpectrumOptions.of({"samples": _SAMPLES, **keywords}, PhotoKeywords)
    photo = load_photo(image, judging, _LONG_SIDE if patches else None)
    if photo.monochrome:
        raise GreycardError("the photo is grey, so it says nothing about the light's spectrum")
    sensitivities, caveats = _sensor_of(photo.space, sensor)
    usual = {name: value for name, value in _STAND_IN.items() if caveats and keywords.get(name) is None}
    options = replace(options, camera=photo.space, **usual)
    if photo.space.rgb_from_xyz is None and sensor is not None:
        photo = replace(photo, space=replace(photo.space.as_plain(), rgb_from_xyz=camera_from_xyz(sensitivities)))
    marked = [_patch(photo, name, where) for name, where in (patches or {}).items()]
    names, (responses, places) = tuple(map(str, patches or ())), np.hsplit(np.reshape(marked, (-1, 5)), [3])

    if "chart" in judging.regions:
        found = _from_chart(read_chart(photo, judging.regions["chart"]), sensitivities, options)
    elif options.chart is None:
        found = _from_scene(photo, Model.of(sensitivities, options), judging, options)
    elif names:
        return from_responses(responses, Model.of(sensitivities, options), options, places).named(names, caveats)
    else:
        raise GreycardError("a chart in a photo needs the region chart=auto, or patches, to say where it is")
    if names:
        grid_nm = found.wavelengths_nm
        model = Model.of(sensitivities, replace(options, chart=None, wavelengths_nm=grid_nm))
        found = _with_surfaces(found, photo, responses, model, options)
    return found.named(names, caveats)


def cells(box: tuple[float, float, float, float], columns: int, rows: int) -> list[tuple[float, float, float, float]]:
    """Return the middle of each cell of a chart that fills the box (x, y, width, height), row by row."""
    x, y, width, height = box[0], box[1], box[2] / columns, box[3] / rows
    return [
        (x + (column + 0.3) * width, y + (row + 0.3) * height, 0.4 * width, 0.4 * height)
        for row in range(rows)
        for column in range(columns)
    ]


def _from_chart(reading: ChartReading, sensor: Spectra, options: SpectrumOptions) -> Recovery:
    chart, used = as_surfaces("colorchecker" if options.chart is None else options.chart), reading.used
    if len(chart.curves) != len(used):
        raise GreycardError(f"a ColorChecker has {len(used)} patches, but {len(chart.curves)} reflectances were given")
    model = Model.of(sensor, replace(options, chart=chart[used]))
    found = from_responses(reading.responses[used], model, options, builtin.COLORCHECKER_PLACES[used])
    return replace(found, chart=reading).named((), reading.notes)


def _from_scene(photo: Photo, model: Model, judging: Options, options: SpectrumOptions) -> Recovery:
    light = light_of(photo, replace(judging, intent="neutral"))
    if light.posterior is None:
        raise GreycardError("a spectrum needs a posterior, which only the methods bayes and gaussian give")
    colour, rng = _Colour(light.posterior, model.sensors, photo.space), np.random.default_rng(options.rng)
    drawn = sample_lights(model.lights, colour, model.gain_axes, options.samples, rng, sees_intensity=False)
    intensity = _mean_green(photo) / _MID_GREY / (model.sensors[1] @ drawn.mean)
    no_surfaces = partial(np.empty, (3, 0, len(drawn.mean)))
    notes = doubts(drawn) + model.notes + light.notes
    return Recovery(drawn, as_loss(options.loss), options.credible, float(intensity), no_surfaces, notes=notes)


def _with_surfaces(
    found: Recovery, photo: Photo, responses: np.ndarray, model: Model, options: SpectrumOptions
) -> Recovery:
    """Add the reflectances behind (patches, 3) responses."""
    chosen = found.samples.equally_likely(LIGHTS_FOR_SURFACES)
    shapes, gains = found.samples.values[chosen], found.samples.gains[chosen]
    whites = gains * (shapes @ model.sensors.T)
    if found.chart is None:
        white = (whites / whites[:, 1:2]).mean(axis=0)
        white *= max(_mean_green(photo) / _MID_GREY, (responses / white).max() / _WHITE_PAPER)
        factors, log_sd = white[1] / whites[:, 1], _LOG_EXPOSURE_SD
    else:
        reference = found.chart.responses[found.chart.used] @ photo.space.reference_from_rgb.T
        white = photo.space.rgb_from_reference @ (reference.sum(axis=0) / chart_colours()[found.chart.used].sum(axis=0))
        factors, log_sd = white[1] / whites[:, 1], _LOG_SD_BESIDE_CHART
        gains = white / (factors[:, None] * whites)
    under = shapes * (factors * np.random.default_rng(options.rng).lognormal(0, log_sd, len(shapes)))[:, None]
    noise_sd = np.maximum(per_channel(options.noise, 3), 1e-4) * _MID_GREY * white
    assert isinstance(model.surfaces, GaussianPrior)
    find = partial(reflectances, responses, under, gains, model.sensors, model.surfaces, noise_sd, options.credible)
    note = Note(
        Topic.SPECTRUM, "the light on each patch is unknown, so its reflectance's level is less sure than its shape"
    )
    return replace(found, _find_surfaces=find, _surfaces_known=False).named((), (note,))


def _mean_green(photo: Photo) -> float:
    linear = thumbnail(photo).reshape(-1, 3)
    return float(linear[:, 1].sum() / max(linear.any(axis=1).sum(), 1))


def _sensor_of(space: Space, sensor: Source | Space | None) -> tuple[Spectra, tuple[Note, ...]]:
    """Return the curves of the photo's channels, and a note if they are only a stand-in."""
    if sensor is not None and space.rendered:
        raise GreycardError(
            f"the photo is rendered as {space.name}, so a sensor's curves no longer describe it; "
            "leave the sensor out, or give a raw file, or a linear export with the space 'camera'"
        )
    if sensor is not None or space.sensitivities is not None:
        curves = as_sensor(space if sensor is None else sensor)
        is_builtin = isinstance(sensor, str) and builtin.find(sensor, builtin.SENSORS)
        return replace(curves, names=RGB) if is_builtin else as_rgb(curves), ()
    observer = builtin.sensor("cie-1931")
    words = (
        "the photo was white balanced before, so this is a light that would give the cast that remains, "
        "not the light of the scene, for which use the raw file"
        if space.rendered
        else "the camera's sensitivities are unknown, so the CIE observer stands in for them"
    )
    curves = Spectra(observer.wavelengths_nm, np.linalg.solve(space.xyz_from_rgb, observer.values), RGB)
    return curves, (Note(Topic.SPECTRUM, words),)


def _patch(photo: Photo, name: str, where: Any) -> np.ndarray:
    """Return a patch's mean linear R, G and B, then its x and y."""
    areas = areas_of(where, photo.size, repr(name))
    pixels = np.vstack([np.empty((0, 3)), *(usable_pixels(photo, area) for area in areas)])
    if 2 * len(pixels) <= sum(len(area.points) for area in areas):
        raise GreycardError(f"the patch {name!r} is empty, or mostly clipped, black or transparent")
    return np.append(pixels.mean(axis=0), np.vstack([area.points for area in areas]).mean(axis=0) * photo.size[::-1])
