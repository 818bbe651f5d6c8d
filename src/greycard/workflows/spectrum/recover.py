"""Recovering the spectra of a light and of surfaces from sensor responses."""

from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from greycard.colorimetry.spaces import Space
from greycard.errors import GreycardError
from greycard.spectral import builtin
from greycard.spectral.known_surfaces import KnownSurfaces
from greycard.spectral.losses import as_loss
from greycard.spectral.marginal import Marginal, Patches, checked_responses, per_channel
from greycard.spectral.reflectance import reflectances
from greycard.spectral.sampling import sample_lights
from greycard.spectral.spectra import Spectra
from greycard.workflows.spectrum.inputs import Source, as_sensor
from greycard.workflows.spectrum.model import Model
from greycard.workflows.spectrum.options import RecoverKeywords, SpectrumOptions
from greycard.workflows.spectrum.recovery import LIGHTS_FOR_SURFACES, Recovery, doubts

_WORST_MISFIT = 3.0


def recover(responses: ArrayLike, *, sensor: Source | Space, **keywords: Unpack[RecoverKeywords]) -> Recovery:
    """Recover the spectra of a light and of the surfaces under it (Brainard and Freeman 1994).

    Wherever spectra are asked for, give `Spectra`, colour-science's distributions or a dict of them, a file or a name.

    Args:
        responses: (patches, sensors) linear responses without a black level, in any one unit.
        sensor: The sensitivities: "smith-pokorny", "cie-1931", "kodak-dcs200", spectra or a `Camera`.

    Keyword Args:
        lights: What the light may be: "any" (the default), "daylight", "incandescent", "fluorescent", "led",
            "discharge", a standard light, spectra or a `GaussianPrior`. A list or a mapping gives several families,
            and "mixed" in a list adds blends of two of them.
        weights: Prior odds by the name of the family.
        surfaces: What the surfaces may be: "munsell" (the default), "vrhel", spectra or a `GaussianPrior`.
        chart: The reflectance of each patch where it is known, such as "colorchecker".
        noise: The noise's SD as a fraction of the mean response, by default 0.02: one value, or one a channel.
        gain_sd: How far each channel's gain may be from the sensor's curves, by default 0.04.
        camera: A `Camera` whose matrix sets the scale of curves that lack one.
        loss: "local-mass" (the default), "quadratic", "delta", "asymmetric" or an object of `spectral.losses`.
        credible: The share of the posterior within each band, by default 0.9.
        absolute: Trust the intensity of `lights` and the units of `sensor`, as the paper does.
        wavelengths_nm: The grid to work on; by default the range that lights and surfaces share.
        light_dimension: The number of basis functions to fit to lights.
        surface_dimension: The same for surfaces.
        samples: How many lights to draw. Four times as many halve `sampling_error`.
        rng: A generator or a seed.
    """
    options, sensitivities = SpectrumOptions.of(keywords), as_sensor(sensor)
    if isinstance(sensor, Space) and options.camera is None:
        options = replace(options, camera=sensor)
    observed = checked_responses(responses, sensitivities)
    places = builtin.COLORCHECKER_PLACES if len(observed) == len(builtin.COLORCHECKER_PLACES) else None
    return from_responses(observed, Model.of(sensitivities, options), options, places)


def from_responses(observed: np.ndarray, model: Model, options: SpectrumOptions, places: np.ndarray | None) -> Recovery:
    """Condition the model on (patches, sensors) responses. `places` say where the patches of a chart lie."""
    sensors, prior, surfaces = model.sensors, model.lights, model.surfaces
    mean_surface = surfaces.curves.mean(axis=0) if isinstance(surfaces, Spectra) else surfaces.frame[0]
    typical, size = (
        np.abs(sensors) @ (mean_surface * (prior.shares @ prior.frames[:, 0])),
        np.abs(observed).mean(axis=0),
    )
    unit = 1.0 if options.absolute else size.sum() / typical.sum()
    observed, warnings = observed / unit, []
    level = typical if options.absolute else np.maximum(size / unit, typical / 100)
    noise_sd = per_channel(options.noise, len(sensors)) * level
    likelihood: KnownSurfaces | Marginal
    if isinstance(surfaces, Spectra):
        if len(surfaces.curves) != len(observed):
            raise GreycardError(f"the chart has {len(surfaces.curves)} patches, but the responses have {len(observed)}")
        likelihood = KnownSurfaces(observed, sensors, surfaces.curves, noise_sd, model.gain_sd, places)
        model = replace(model, gain_sd=0.0)  # They are integrated out, so they need no sampling.
    else:
        likelihood = Marginal(Patches.of(observed), sensors, surfaces, noise_sd)
    drawn = sample_lights(prior, likelihood, model.gain_axes, options.samples, np.random.default_rng(options.rng))

    factor = float(drawn.probabilities @ drawn.factors)
    if (misfit := likelihood.misfit(factor * drawn.mean, drawn.probabilities @ drawn.gains)) > _WORST_MISFIT:
        warnings.append(
            f"the responses lie {misfit:.0f} SDs from the best fit, so do not trust the result: check that they are "
            "linear, without a black level or white balance, that channels and a chart's patches are in order, "
            "and that the prior allows the light"
        )
    if isinstance(likelihood, Marginal) and likelihood.patches.are_one_colour:
        warnings.append(
            "the patches are nearly one colour, so do not trust the result: give one row a surface, "
            "or the reflectances as a chart if they are known"
        )
    if isinstance(surfaces, Spectra):
        find, names = partial(np.tile, surfaces.curves, (3, 1, 1)), surfaces.names
    else:
        chosen, names = drawn.equally_likely(LIGHTS_FOR_SURFACES), ()
        under, gains = drawn.values[chosen] * drawn.factors[chosen, None], drawn.gains[chosen]
        find = partial(reflectances, observed, under, gains, sensors, surfaces, noise_sd, options.credible)
    notes = doubts(drawn, *warnings) + model.notes
    return Recovery(
        drawn, as_loss(options.loss), options.credible, unit * factor, find, names, isinstance(surfaces, Spectra), notes
    )
