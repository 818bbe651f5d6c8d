"""`Recovery`: what greycard says about the spectra of a light and its surfaces."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greycard.inference.evidence.chart import ChartReading
from greycard.notes import Note, Topic, merged
from greycard.spectral.decisions import best_light, light_risk
from greycard.spectral.losses import Loss
from greycard.spectral.quality import Interval, rendering_indices, temperatures
from greycard.spectral.sampling import LightSamples
from greycard.spectral.spectra import Spectra, SpectraLike

LIGHTS_FOR_SURFACES = 256
_LIGHTS_FOR_TEMPERATURE, _LIGHTS_FOR_INDICES = 512, 59
_SURE_FAMILY = 0.9
_FEWEST_SAMPLES = 30
_STRANGEST_LIGHT = 6.0


@dataclass(frozen=True, eq=False)
class Recovery:
    """The spectra of a light and its surfaces. A few channels do not determine a spectrum: mind the bands.

    The light has mean 1 over its wavelengths, unless it was recovered with `absolute=True`. Bands, surfaces
    and metrics are worked out when first asked for. Each metric is an `Interval`: `value`, `low` and `high`.

    Attributes:
        samples: The posterior over the light, as weighted samples.
        loss: The loss that `illuminant` minimises.
        credible: The share of the posterior that each band holds, at each wavelength.
        intensity: The factor on `illuminant` that gives the responses their size.
        notes: What the user should know, in plain words.
        chart: The patches that were read, if a ColorChecker was marked in a photo.
    """

    samples: LightSamples
    loss: Loss
    credible: float
    intensity: float
    _find_surfaces: Callable[[], np.ndarray]
    _surface_names: tuple[str, ...] = ()
    _surfaces_known: bool = False
    notes: tuple[Note, ...] = ()
    chart: ChartReading | None = None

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
        return 0 if self._surfaces_known else self._surfaces.shape[1]

    @property
    def families(self) -> dict[str, float]:
        """The probability of each family of lights, the most probable first."""
        return self.samples.family_probabilities

    @property
    def sampling_error(self) -> float:
        """The standard error that sampling leaves in the posterior mean, as a fraction of its norm."""
        return self.samples.sampling_error

    @property
    def cct_kelvin(self) -> Interval:
        return self._temperatures[0]

    @property
    def duv(self) -> Interval:
        return self._temperatures[1]

    @property
    def cri(self) -> Interval:
        """The general colour rendering index, Ra. This, `rf` and `rg` need the extra `colour`."""
        return self._indices[0]

    @property
    def rf(self) -> Interval:
        """TM-30's fidelity index."""
        return self._indices[1]

    @property
    def rg(self) -> Interval:
        """TM-30's gamut index."""
        return self._indices[2]

    def risk(self, lights: SpectraLike | None = None) -> np.ndarray:
        """Return the Bayes risk, under `loss`, of `illuminant` or of other (..., bands) lights."""
        values = Spectra.from_colour(self.illuminant if lights is None else lights).resample(self.wavelengths_nm).values
        if not self.samples.target.prior.absolute:
            values = values / values.mean(axis=-1, keepdims=True)
        return light_risk(self.samples, values.reshape(-1, values.shape[-1]), self.loss).reshape(values.shape[:-1])

    def named(self, patches: tuple[str, ...], notes: tuple[Note, ...] = ()) -> "Recovery":
        """Return the same result with a name for each surface, and further notes."""
        return replace(self, _surface_names=patches or self._surface_names, notes=merged(self.notes, notes))

    @cached_property
    def _light_band(self) -> np.ndarray:
        return self.samples.band(self.credible)

    @cached_property
    def _temperatures(self) -> list[Interval]:
        return [Interval.of(each, self.credible) for each in temperatures(self.samples.draw(_LIGHTS_FOR_TEMPERATURE))]

    @cached_property
    def _indices(self) -> list[Interval]:
        return [Interval.of(each, self.credible) for each in rendering_indices(self.samples.draw(_LIGHTS_FOR_INDICES))]

    @cached_property
    def _surfaces(self) -> np.ndarray:
        return self._find_surfaces()

    def __repr__(self) -> str:
        families = ", ".join(f"{name} {probability:.0%}" for name, probability in self.families.items())
        return f"Recovery({self.illuminant.span}, {families}, sampling_error={self.sampling_error:.2g})"


def doubts(drawn: LightSamples, *further: str) -> tuple[Note, ...]:
    """Return the warnings that belong beside a recovered spectrum."""
    channels = drawn.gains.shape[1]
    count = "three channels do" if channels == 3 else "one channel does" if channels == 1 else f"{channels} channels do"
    notes = [f"{count} not determine a spectrum: the fine detail comes from the prior, and the band shows the doubt"]
    if max(drawn.family_probabilities.values()) < _SURE_FAMILY:
        notes.append("the family is in doubt, so the curve may show the peaks of the wrong kind of lamp")
    if drawn.effective_count < _FEWEST_SAMPLES:
        notes.append("few samples carry the result, so its band is rough: draw more samples, or allow more noise")
    if drawn.strangeness > _STRANGEST_LIGHT:
        notes.append("the light is unlike any in the prior, so its band is too narrow: allow more kinds of light")
    return tuple(Note(Topic.SPECTRUM, words) for words in (*notes, *further))
