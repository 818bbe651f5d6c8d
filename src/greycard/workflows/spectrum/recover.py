"""Recovering the spectra of a light and of surfaces from sensor responses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from greycard.errors import GreycardError
from greycard.spectral.decisions import best_light, light_risk
from greycard.spectral.losses import Loss, as_loss
from greycard.spectral.marginal import Chart, Marginal, Patches, checked_responses, per_channel
from greycard.spectral.models import GaussianPrior
from greycard.spectral.reflectance import reflectances
from greycard.spectral.sampling import LightSamples, sample_lights
from greycard.spectral.spectra import Spectra
from greycard.workflows.spectrum.inputs import (
    ANY_LIGHT,
    as_families,
    as_sensor,
    as_surfaces,
    light_model,
    surface_prior,
)

LIGHTS_FOR_SURFACES = 256
_SURE_FAMILY = 0.9
_FEWEST_SAMPLES = 30
_WORST_MISFIT = 3.0
_STRANGEST_LIGHT = 6.0


@dataclass(frozen=True, eq=False)
class Recovery:
    """The spectra of a light and its surfaces. A few channels do not determine a spectrum: mind the bands.

    The light has mean 1 over its wavelengths, unless it was recovered with `absolute=True`. Bands and
    surfaces are worked out when first asked for.

    Attributes:
        samples: The posterior over the light, as weighted samples.
        loss: The loss that `illuminant` minimises.
        credible: The share of the posterior that each band holds, at each wavelength.
        intensity: The factor on `illuminant` that gives the responses their size.
        notes: What the user should know, in plain words.
    """

    samples: LightSamples
    loss: Loss
    credible: float
    intensity: float
    _find_surfaces: Callable[[], np.ndarray]
    _surface_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < self.credible < 1:
            raise GreycardError(f"credible must lie between 0 and 1, such as 0.9, not {self.credible}")

    @property
    def wavelengths_nm(self) -> np.ndarray:
        return self.samples.target.prior.wavelengths_nm

    @cached_property
    def illuminant(self) -> Spectra:
        """(bands,) the light of least expected loss."""
        return Spectra(self.wavelengths_nm, best_light(self.samples, self.loss))

    @property
    def illuminant_low(self) -> Spectra:
        return Spectra(self.wavelengths_nm, self._light_band[0])

    @property
    def illuminant_high(self) -> Spectra:
        return Spectra(self.wavelengths_nm, self._light_band[1])

    @property
    def surfaces(self) -> Spectra:
        """(patches, bands) posterior mean reflectances."""
        return Spectra(self.wavelengths_nm, self._surfaces[0], self._surface_names)

    @property
    def surfaces_low(self) -> Spectra:
        return Spectra(self.wavelengths_nm, self._surfaces[1], self._surface_names)

    @property
    def surfaces_high(self) -> Spectra:
        return Spectra(self.wavelengths_nm, self._surfaces[2], self._surface_names)

    @property
    def surface_count(self) -> int:
        """How many surfaces were recovered; none if they were a known chart."""
        return 0 if isinstance(self.samples.target.likelihood, Chart) else self._surfaces.shape[1]

    @property
    def families(self) -> dict[str, float]:
        """The probability of each family of lights, the most probable first."""
        return self.samples.family_probabilities

    @property
    def sampling_error(self) -> float:
        """The standard error that sampling leaves in the posterior mean, as a fraction of its norm."""
        return self.samples.sampling_error

    def risk(self, lights: Spectra | None = None) -> np.ndarray:
        """Return the Bayes risk, under `loss`, of `illuminant` or of other (..., bands) lights."""
        values = (lights or self.illuminant).resample(self.wavelengths_nm).values
        if not self.samples.target.prior.absolute:
            values = values / values.mean(axis=-1, keepdims=True)
        return light_risk(self.samples, values.reshape(-1, values.shape[-1]), self.loss).reshape(values.shape[:-1])

    def named(self, patches: tuple[str, ...], notes: tuple[str, ...] = ()) -> "Recovery":
        """Return the same result with a name for each surface, and further notes."""
        return replace(self, _surface_names=patches or self._surface_names, notes=self.notes + notes)

    @cached_property
    def _light_band(self) -> np.ndarray:
        return self.samples.band(self.credible)

    @cached_property
    def _surfaces(self) -> np.ndarray:
        return self._find_surfaces()

    def __repr__(self) -> str:
        families = ", ".join(f"{name} {probability:.0%}" for name, probability in self.families.items())
        return f"Recovery({self.illuminant.span}, {families}, sampling_error={self.sampling_error:.2g})"


def recover(
    responses: ArrayLike,
    *,
    sensor: Any,
    lights: Any = ANY_LIGHT,
    surfaces: Any = "munsell",
    chart: Any = None,
    noise: ArrayLike = 0.02,
    loss: Loss | str = "quadratic",
    credible: float = 0.9,
    absolute: bool = False,
    wavelengths_nm: ArrayLike | None = None,
    light_dimension: int | None = None,
    surface_dimension: int | None = None,
    samples: int = 2048,
    rng: np.random.Generator | int = 0,
) -> Recovery:
    """Recover the spectra of a light and of the surfaces under it (Brainard and Freeman 1994).

    Wherever spectra are asked for, give `Spectra`, a colour-science distribution, a file or a name.

    Args:
        responses: (patches, sensors) linear responses without a black level, in any one unit.
        sensor: The sensitivities: "smith-pokorny", "cie-1931", "kodak-dcs200", spectra or a `Camera`.
        lights: What the light may be: "any", "daylight", "incandescent", "fluorescent", "led", a
            standard light, spectra or a `GaussianPrior`. A list or a mapping gives several families.
        surfaces: What the surfaces may be: "munsell", "vrhel", spectra or a `GaussianPrior`.
        chart: The reflectance of each patch where it is known, such as "colorchecker".
        noise: The noise's SD as a fraction of the mean response: one value, or one a channel.
        loss: "quadratic", "delta", "local-mass", "asymmetric" or an object of `spectral.losses`.
        credible: The share of the posterior within each band.
        absolute: Trust the intensity of `lights` and the units of `sensor`, as the paper does.
        wavelengths_nm: The grid to work on; by default the range that lights and surfaces share.
        light_dimension: The number of basis functions to fit to lights.
        surface_dimension: The same for surfaces.
        samples: How many lights to draw. Four times as many halve `sampling_error`.
        rng: A generator or a seed.
    """
    sensitivities, chosen_loss = as_sensor(sensor), as_loss(loss)
    observed = checked_responses(responses, sensitivities)
    if samples < 64:
        raise GreycardError(f"samples must be 64 or more, not {samples}")
    surfaces = surfaces if chart is None else chart
    surfaces = surfaces if isinstance(surfaces, GaussianPrior) and chart is None else as_surfaces(surfaces)
    grid_nm = None if wavelengths_nm is None else tuple(np.sort(wavelengths_nm, axis=None).tolist())
    families = as_families(lights)
    sensors, prior = light_model(
        sensitivities, families, surfaces, grid_nm, light_dimension, absolute, chart is not None
    )
    if chart is None:
        surfaces = surface_prior(surfaces, prior, surface_dimension)
        mean_surface = surfaces.frame[0]
    else:
        surfaces = surfaces.resample(prior.wavelengths_nm)
        if len(surfaces.curves) != len(observed):
            raise GreycardError(f"the chart has {len(surfaces.curves)} patches, but the responses have {len(observed)}")
        mean_surface = surfaces.curves.mean(axis=0)

    typical = np.abs(sensors) @ (mean_surface * (prior.shares @ prior.frames[:, 0]))
    size = np.abs(observed).mean(axis=0)
    unit = 1.0 if absolute else size.sum() / typical.sum()
    observed = observed / unit
    noise_sd = per_channel(noise, len(sensors)) * (typical if absolute else np.maximum(size / unit, typical / 100))
    likelihood = (
        Marginal(Patches.of(observed), sensors, surfaces, noise_sd)
        if chart is None
        else Chart(observed, sensors, surfaces.curves, noise_sd)
    )
    drawn = sample_lights(prior, likelihood, samples, np.random.default_rng(rng))
    intensity = float(unit * drawn.probabilities @ drawn.factors)
    notes = doubts(drawn, len(sensors))
    if (misfit := likelihood.misfit(drawn.mean * intensity / unit)) > _WORST_MISFIT:
        notes += (
            f"the responses lie {misfit:.0f} SDs from the best fit, so do not trust the result: check that they are "
            "linear, without a black level or white balance, that channels and a chart's patches are in order, "
            "and that the prior allows the light",
        )
    if isinstance(likelihood, Marginal) and likelihood.patches.are_one_colour:
        notes += (
            "the patches are nearly one colour, so do not trust the result: give one row a surface, "
            "or the reflectances as a chart if they are known",
        )
    if chart is not None:
        known = partial(np.tile, surfaces.curves, (3, 1, 1))
        return Recovery(drawn, chosen_loss, credible, intensity, known, surfaces.names, notes)
    chosen = drawn.equally_likely(LIGHTS_FOR_SURFACES)
    under = drawn.values[chosen] * drawn.factors[chosen, None]
    find_surfaces = partial(reflectances, observed, under, sensors, surfaces, noise_sd, credible)
    return Recovery(drawn, chosen_loss, credible, intensity, find_surfaces, (), notes)


def doubts(drawn: LightSamples, channels: int) -> tuple[str, ...]:
    """Return the warnings that belong beside a recovered spectrum."""
    count = "three channels do" if channels == 3 else "one channel does" if channels == 1 else f"{channels} channels do"
    notes = [f"{count} not determine a spectrum: the fine detail comes from the prior, and the band shows the doubt"]
    if max(drawn.family_probabilities.values()) < _SURE_FAMILY:
        notes.append("the family is in doubt, so the mean curve blends kinds of lamp, and its peaks may not be there")
    if drawn.effective_count < _FEWEST_SAMPLES:
        notes.append("few samples carry the result, so its band is rough: draw more samples, or allow more noise")
    if drawn.strangeness > _STRANGEST_LIGHT:
        notes.append("the light is unlike any in the prior, so its band is too narrow: allow more kinds of light")
    return tuple(notes)
